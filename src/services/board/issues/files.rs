//! The files of an issue: Gitea lists them, and on GitHub they are links in the text.

use std::path::Path;

use url::Url;

use super::board::IssueBoard;
use super::release::Source;
use crate::base::text::{links, words};
use crate::services::board::{Attachment, Origin, too_large};
use crate::services::forge::Upload;

impl IssueBoard {
    fn uploads_url(&self) -> String {
        format!("{}{}", self.ids.site, self.forge.uploads_path())
    }

    /// `text` is the visible one that the uploads came with.
    pub(super) fn files(&self, text: &str, uploads: &[Upload], source: Source) -> Vec<Attachment> {
        let start = self.uploads_url();
        let file =
            |name: String, url: String| Attachment { name, key: url.clone(), origin: Origin::Upload(url) };
        let listed = uploads.iter().filter_map(|upload| {
            let name = match source {
                Source::Writer => upload.name.clone(),
                Source::Unedited(at) | Source::Copy(at) if upload.created_at > at => return None,
                // An outsider can rename a file without a trace.
                _ => {
                    let extension = Path::new(&upload.name).extension().unwrap_or_default();
                    format!("file.{}", words::slug(&extension.to_string_lossy(), 5))
                }
            };
            Some(file(name, format!("{start}{}", upload.uuid)))
        });
        let linked = text.match_indices(&start).filter_map(|(at, _)| {
            let url = text[at..].split(|c: char| c.is_whitespace() || "()<>\"'`]".contains(c)).next()?;
            let url = url.trim_end_matches(['.', ',']);
            let name = links::decoded(url.rsplit('/').next()?);
            Some(file(name, url.into()))
        });
        let mut files: Vec<_> = listed.collect();
        for link in linked {
            if files.iter().all(|known| known.key != link.key) {
                files.push(link);
            }
        }
        files
    }

    pub(super) async fn download(&self, attachment: &Attachment, limit: u64) -> Result<Vec<u8>, String> {
        // Parsing resolves `..`, which could lead the token to any page of the forge.
        let start = Url::parse(&self.uploads_url()).map_err(|error| error.to_string())?;
        let url = Url::parse(&attachment.key).ok().filter(|url| {
            url.as_str().starts_with(start.as_str()) && !url.path().to_lowercase().contains("%2f")
        });
        let url = url.ok_or("it is no upload of the forge")?;
        let bytes = self.forge.download(&url, usize::try_from(limit).unwrap_or(usize::MAX)).await;
        bytes.map_err(|failure| failure.error.to_string())?.ok_or_else(|| too_large(limit))
    }
}
