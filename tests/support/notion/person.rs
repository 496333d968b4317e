//! What a person does and sees in Notion's app. Nothing here is logged, lags or fails.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::org::Collection;
use super::server::Notion;
use super::world::{Comment, PERSON, World};
use super::{content, render, values};

impl Notion {
    /// `columns` maps names to definitions; see [`super::column`].
    pub fn add_database(&self, name: &str, columns: Value) -> Collection {
        self.add_source(None, name, columns)
    }

    pub fn add_source(&self, database: Option<&str>, name: &str, columns: Value) -> Collection {
        let world = &mut self.lock().world;
        let source = values::add_source(world, database, name, &columns).unwrap();
        Collection { database: world.source(&source).database.clone(), source }
    }

    /// For one that a request created.
    pub fn newest_database(&self, name: &str) -> Collection {
        let world = &self.lock().world;
        let source = world.sources.iter().rfind(|source| source.name == name).expect("no such database");
        Collection { database: source.database.clone(), source: source.id.clone() }
    }

    /// Adds or redefines a column. `{"name": …}` renames it, and `null` removes it.
    pub fn set_column(&self, collection: &Collection, name: &str, definition: Value) {
        let world = &mut self.lock().world;
        let columns = world.source(&collection.source).columns.clone();
        let columns = values::change_columns(world, columns, &json!({name: definition})).unwrap();
        world.source_mut(&collection.source).columns = columns;
    }

    pub fn options(&self, collection: &Collection, column: &str) -> Vec<String> {
        self.lock().world.source(&collection.source).column(column).unwrap().options.clone()
    }

    pub fn set_shared(&self, collection: &Collection, shared: bool) {
        self.lock().world.source_mut(&collection.source).shared = shared;
    }

    /// From now on only the bots that were named so see the collection.
    pub fn share_with(&self, collection: &Collection, bot_id: &str) {
        self.lock().world.source_mut(&collection.source).bots.push(bot_id.into());
    }

    /// A page outside any database.
    pub fn add_page(&self, title: &str) -> String {
        let world = &mut self.lock().world;
        let at = world.add_page(None, [("title".into(), title.into())].into(), PERSON);
        world.pages[at].id.clone()
    }

    /// `cells` maps column names to a string, a number, or a list of names or page ids.
    pub fn add_row(&self, collection: &Collection, cells: Value) -> String {
        let world = &mut self.lock().world;
        let cells = typed_in(world, &collection.source, &cells);
        let at = world.add_page(Some(&collection.source), cells, PERSON);
        world.pages[at].id.clone()
    }

    /// Oldest first, without trashed ones.
    pub fn rows(&self, collection: &Collection) -> Vec<String> {
        let world = &self.lock().world;
        let pages = world.source(&collection.source).rows.iter().map(|at| &world.pages[*at]);
        pages.filter(|page| !page.now.in_trash).map(|page| page.id.clone()).collect()
    }

    pub fn set(&self, id: &str, column: &str, value: impl Into<Value>) {
        self.on_page(id, |world, at| {
            let source = world.pages[at].source.clone().unwrap();
            let cells = typed_in(world, &source, &json!({column: value.into()}));
            world.edit(at, PERSON).cells.extend(cells);
        });
    }

    /// Null when the cell is empty or there is no such column. `title` names the title column too.
    pub fn get(&self, id: &str, column: &str) -> Value {
        self.on_page(id, |world, at| {
            let page = &world.pages[at];
            let column = world.source(page.source.as_ref().unwrap()).column(column);
            column.map_or(Value::Null, |column| page.now.cell(&column.id).clone())
        })
    }

    pub fn text(&self, id: &str, column: &str) -> String {
        self.get(id, column).as_str().unwrap_or_default().into()
    }

    pub fn status(&self, id: &str) -> String {
        self.text(id, "Status")
    }

    pub fn move_to(&self, id: &str, status: &str) {
        self.set(id, "Status", status);
    }

    /// Makes this token's integration the page's last editor, as it is of a page that it has just created.
    pub fn edit_as_integration(&self, id: &str, token: &str) {
        self.on_page(id, |world, at| {
            let bot = world.bots.iter().find(|bot| bot.token == token).unwrap().id.clone();
            world.edit(at, &bot);
        });
    }

    pub fn trash(&self, id: &str) {
        self.on_page(id, |world, at| world.edit(at, PERSON).in_trash = true);
    }

    pub fn archive(&self, id: &str) {
        self.on_page(id, |world, at| world.edit(at, PERSON).archived = true);
    }

    pub fn is_trashed(&self, id: &str) -> bool {
        self.on_page(id, |world, at| world.pages[at].now.in_trash)
    }

    pub fn set_body(&self, id: &str, markdown: &str) {
        self.on_page(id, |world, at| {
            world.edit(at, PERSON);
            content::replace(world, at, markdown);
        });
    }

    /// Makes Markdown reads of the page say that they are incomplete.
    pub fn truncate_body(&self, id: &str) {
        self.on_page(id, |world, at| world.pages[at].truncated = true);
    }

    pub fn body(&self, id: &str) -> String {
        self.on_page(id, |world, at| content::markdown(&world.pages[at]))
    }

    pub fn comment(&self, id: &str, text: &str) {
        self.lock().world.add_comment(id, PERSON, text);
    }

    pub fn comment_as(&self, bot: &super::Bot, id: &str, text: &str) {
        self.lock().world.add_comment(id, &bot.id, text);
    }

    /// Comments on the first block that holds `passage`.
    pub fn comment_inline(&self, id: &str, passage: &str, text: &str) {
        self.on_page(id, |world, at| {
            let block = world.pages[at].blocks.iter().find(|block| block.markdown.contains(passage));
            world.add_comment(&block.expect("no such passage").id.clone(), PERSON, text);
        });
    }

    /// Hides the page's whole thread from the API.
    pub fn resolve_comments(&self, id: &str) {
        self.lock().world.comments.retain(|comment| comment.parent != id);
    }

    pub fn thread(&self, id: &str) -> Vec<Comment> {
        self.lock().world.comments.iter().filter(|comment| comment.parent == id).cloned().collect()
    }

    /// The texts of the page's comments, oldest first.
    pub fn comments(&self, id: &str) -> Vec<String> {
        self.thread(id).into_iter().map(|comment| comment.text).collect()
    }

    pub fn page_url(&self, id: &str) -> String {
        render::url(id)
    }

    fn on_page<T>(&self, id: &str, act: impl FnOnce(&mut World, usize) -> T) -> T {
        let world = &mut self.lock().world;
        let at = *world.positions.get(id).expect("no such page");
        act(world, at)
    }
}

fn typed_in(world: &mut World, source: &str, cells: &Value) -> BTreeMap<String, Value> {
    let source = world.source_mut(source);
    let by_id = cells.as_object().unwrap().iter().map(|(name, value)| {
        let column = source.column(name).unwrap_or_else(|| panic!("{} has no column {name}", source.name));
        let is_offered = |name: &&str| column.options.iter().any(|option| option == name);
        assert!(
            column.kind != "status" || render::strings(value).iter().all(is_offered),
            "no status {value}"
        );
        (column.id.clone(), value.clone())
    });
    let by_id = by_id.collect();
    values::learn_options(source, &by_id);
    by_id
}
