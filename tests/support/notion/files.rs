//! The file host. Every reply of the API signs its links anew.

use axum::body::Body;
use axum::response::Response;
use serde_json::{Value, json};

use super::server::Notion;
use super::world::{PERSON, World};

const UNSIGNED: &str = "X-Amz-Signature=unsigned";

#[derive(Clone)]
pub enum Hosted {
    Bytes(Vec<u8>),
    Expired,
    Redirect(String),
}

impl Notion {
    /// Its link, for a page's body, a files property or a comment.
    pub fn upload(&self, name: &str, file: Hosted) -> String {
        let world = &mut self.lock().world;
        let path = format!("/files/{}/{}", world.new_id(), name.replace(' ', "%20"));
        world.files.insert(path.clone(), file);
        format!("{}{path}?X-Amz-Expires=3600&{UNSIGNED}", self.url())
    }

    pub fn comment_with_file(&self, id: &str, text: &str, link: &str) {
        let world = &mut self.lock().world;
        world.add_comment(id, PERSON, text);
        world.comments.last_mut().unwrap().files.push(link.into());
    }

    /// The path of each request to the file host, with all its headers.
    pub fn downloads(&self) -> Vec<String> {
        self.lock().world.downloads.clone()
    }
}

pub fn object(link: &str) -> Value {
    json!({"type": "file", "file": {"url": link, "expiry_time": "2030-01-01T00:00:00.000Z"}})
}

pub fn signed(reply: &str) -> String {
    reply.replace(UNSIGNED, &format!("X-Amz-Signature={}", uuid::Uuid::new_v4().simple()))
}

pub fn serve(world: &World, path: &str, query: &str) -> Response {
    let (response, is_signed) = (Response::builder(), query.contains("&X-Amz-Signature="));
    let response = match world.files.get(path).filter(|_| is_signed) {
        Some(Hosted::Bytes(bytes)) => response.body(Body::from(bytes.clone())),
        Some(Hosted::Redirect(to)) => response.status(302).header("location", to).body(Body::empty()),
        _ => response.status(403).body(Body::from("<Error><Code>AccessDenied</Code></Error>")),
    };
    response.unwrap()
}
