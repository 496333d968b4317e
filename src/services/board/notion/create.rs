//! For set-up: new databases.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::client::Call;
use super::replies::{Named, page_url};
use super::{Field, Kind, Outline, Survey};
use crate::base::sort;
use crate::services::board::BoardResult;

#[derive(Deserialize)]
struct Created {
    id: String,
    data_sources: (Named,),
}

impl Survey {
    pub async fn check_page(&self, id: &str) -> BoardResult<()> {
        self.client.send::<IgnoredAny>(&Call::get(format!("pages/{id}"))).await?;
        Ok(())
    }

    pub async fn create(&self, page: &str, title: &str, fields: Vec<Field>) -> BoardResult<Outline> {
        let body = json!({
            "parent": {"type": "page_id", "page_id": page},
            "title": [{"type": "text", "text": {"content": title}}],
            "initial_data_source": {"properties": definitions(&fields)},
        });
        let created: Created = self.client.send(&Call::post("databases", body)).await?;
        let (id, link) = (created.data_sources.0.id, page_url(&created.id));
        Ok(Outline { id, link, title: title.into(), parent: Some(page.into()), fields })
    }

    /// For a relation to the database itself, which has no id until it exists.
    pub async fn add_field(&self, database: &mut Outline, field: Field) -> BoardResult<()> {
        let body = json!({"properties": definitions(std::slice::from_ref(&field))});
        self.client.send::<IgnoredAny>(&Call::patch(&format!("data_sources/{}", database.id), body)).await?;
        database.fields.push(field);
        Ok(())
    }
}

/// A choice becomes a select: the API cannot sort a status's options into their groups.
fn definitions(fields: &[Field]) -> Map<String, Value> {
    let definition = |kind: &Kind| match kind {
        Kind::Title => json!({"title": {}}),
        Kind::Text | Kind::Other => json!({"rich_text": {}}),
        Kind::Number => json!({"number": {}}),
        Kind::Tags => json!({"multi_select": {"options": []}}),
        Kind::Choice(names) => {
            json!({"select": {"options": names.iter().map(|name| json!({"name": name})).collect::<Value>()}})
        }
        Kind::Relation(target) => {
            json!({"relation": {"data_source_id": target, "type": "single_property", "single_property": {}}})
        }
    };
    sort::collect(fields.iter().map(|field| (field.name.clone(), definition(&field.kind))))
}
