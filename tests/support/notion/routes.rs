//! The endpoints.

use serde_json::{Value, json};

use super::faults::Request;
use super::refusal::{
    Answer, Refusal, id, invalid, not_found, only_keys, permit, require, rich_text, string,
};
use super::world::{Bot, World};
use super::{content, query, render, values};

pub fn answer(world: &mut World, bot: &Bot, request: &Request) -> Answer {
    let path: Vec<&str> = request.path.split('/').skip(1).collect();
    permit(bot.writes_content || !request.is_write() || path[0] == "comments")?;
    let mut call = Call { world, bot, request, body: &request.body };
    match (request.method.as_str(), &path[..]) {
        ("GET", ["users", "me"]) => Ok(json!({
            "object": "user", "id": bot.id, "name": "Example Connection", "avatar_url": null, "type": "bot",
            "bot": {"owner": {"type": "workspace", "workspace": true}, "workspace_name": "Example Workspace"},
        })),
        ("GET", ["databases", id]) => call.database(id),
        ("POST", ["databases"]) => call.create_database(),
        ("GET", ["data_sources", id]) => Ok(render::source(call.world, call.world.visible_source(bot, id)?)),
        ("PATCH", ["data_sources", id]) => call.update_source(id),
        ("POST", ["data_sources", id, "query"]) => {
            let source = call.world.visible_source(bot, id)?.id.clone();
            let only = call.wanted_columns(Some(&source))?;
            query::run(call.world, bot, &source, call.body, &only)
        }
        ("POST", ["pages"]) => call.create_page(),
        ("GET", ["pages", id]) => call.page(call.world.visible_page(bot, id)?),
        ("PATCH", ["pages", id]) => call.update_page(id),
        ("GET", ["pages", id, "properties", column]) => call.property(id, column),
        ("GET", ["pages", id, "markdown"]) => {
            Ok(content::markdown_reply(&call.world.pages[call.world.visible_page(bot, id)?]))
        }
        ("PATCH", ["pages", id, "markdown"]) => {
            let at = call.editable(id)?;
            call.rewrite(at, &content::patched(&call.world.pages[at], call.body)?);
            Ok(content::markdown_reply(&call.world.pages[at]))
        }
        ("GET", ["blocks", id, "children"]) => {
            let (id, at) = call.page_or_block(id)?;
            let page = &call.world.pages[at];
            let blocks =
                content::children(page, &id).iter().map(|block| content::block(page, block)).collect();
            render::paged("block", blocks, &call.paging())
        }
        ("GET", ["blocks", id]) => {
            let (id, at) = call.page_or_block(id)?;
            let page = &call.world.pages[at];
            let block = page.blocks.iter().find(|block| block.id == id);
            block.map(|block| content::block(page, block)).ok_or_else(|| not_found("block", &id))
        }
        ("PATCH", ["blocks", id, "children"]) => call.append(id),
        ("GET", ["comments"]) => call.comments(),
        ("POST", ["comments"]) => call.create_comment(),
        ("PATCH" | "DELETE", ["comments", id]) => call.change_comment(id),
        ("POST", ["search"]) => call.search(),
        _ => Err(Refusal::new(400, "invalid_request_url", "Invalid request URL.")),
    }
}

struct Call<'a> {
    world: &'a mut World,
    bot: &'a Bot,
    request: &'a Request,
    body: &'a Value,
}

impl Call<'_> {
    fn paging(&self) -> Value {
        let first = |name| self.request.parameters(name).into_iter().next();
        json!({"start_cursor": first("start_cursor"), "page_size": first("page_size")})
    }

    fn wanted_columns(&self, source: Option<&str>) -> Answer<Vec<String>> {
        let Some(source) = source.map(|id| self.world.source(id)) else { return Ok(Vec::new()) };
        let column = |name: &String| {
            // The parameter was decoded once, so a percent sign means that it was encoded twice.
            let found = source.column(name).filter(|_| !name.contains('%'));
            found
                .map(|column| column.id.clone())
                .ok_or_else(|| invalid(format!("Could not find property: {name}")))
        };
        self.request.parameters("filter_properties").iter().map(column).collect()
    }

    fn database(&self, text: &str) -> Answer {
        let id = id(text)?;
        require(
            !self.world.positions.contains_key(&id),
            &format!("Provided ID {id} is a page, not a database."),
        )?;
        let sources =
            self.world.sources.iter().filter(|source| source.database == id && source.is_seen_by(self.bot));
        let sources: Vec<_> = sources.collect();
        if sources.is_empty() { Err(not_found("database", &id)) } else { Ok(render::database(&sources)) }
    }

    fn create_database(&mut self) -> Answer {
        only_keys(
            self.body,
            &["parent", "title", "description", "initial_data_source", "is_inline", "icon"],
        )?;
        self.editable(string(&self.body["parent"]["page_id"], "parent.page_id")?)?;
        let columns = &self.body["initial_data_source"]["properties"];
        let source = values::add_source(self.world, None, &rich_text(&self.body["title"])?, columns)?;
        Ok(render::database(&[self.world.source(&source)]))
    }

    fn update_source(&mut self, id: &str) -> Answer {
        only_keys(self.body, &["properties", "title"])?;
        let source = self.world.visible_source(self.bot, id)?;
        let (id, columns) = (source.id.clone(), source.columns.clone());
        self.world.source_mut(&id).columns =
            values::change_columns(self.world, columns, &self.body["properties"])?;
        Ok(render::source(self.world, self.world.source(&id)))
    }

    fn page(&self, at: usize) -> Answer {
        let page = &self.world.pages[at];
        Ok(render::page(self.world, self.bot, page, &page.now, &self.wanted_columns(page.source.as_deref())?))
    }

    fn editable(&self, id: &str) -> Answer<usize> {
        let at = self.world.visible_page(self.bot, id)?;
        let message = "Can't edit block that is archived. You must unarchive the block before editing.";
        require(!self.world.pages[at].now.in_trash, message)?;
        Ok(at)
    }

    fn create_page(&mut self) -> Answer {
        let body = self.body;
        only_keys(
            body,
            &["parent", "properties", "children", "markdown", "markdown_version", "icon", "cover"],
        )?;
        let markdown = match (body.get("children"), body.get("markdown")) {
            (Some(_), Some(_)) => return Err(invalid("Give either children or markdown.")),
            (_, None) if body.get("markdown_version").is_some() => {
                return Err(invalid("markdown_version needs markdown."));
            }
            (Some(children), None) => content::from_blocks(children)?,
            (None, Some(markdown)) => content::checked_markdown(body, markdown)?,
            (None, None) => String::new(),
        };
        let at = if let Some(parent) = body["parent"]["page_id"].as_str() {
            self.editable(parent)?;
            let title = rich_text(&body["properties"]["title"]["title"])?;
            self.world.add_page(None, [("title".into(), title.into())].into(), &self.bot.id)
        } else {
            let parent = string(&body["parent"]["data_source_id"], "parent.data_source_id")?;
            let source = self.world.visible_source(self.bot, parent)?.id.clone();
            self.wanted_columns(Some(&source))?;
            let cells = values::cells(self.world, &source, &body["properties"])?;
            self.world.add_page(Some(&source), cells, &self.bot.id)
        };
        content::replace(self.world, at, &markdown);
        self.page(at)
    }

    fn update_page(&mut self, id: &str) -> Answer {
        only_keys(self.body, &["properties", "in_trash", "is_locked", "icon", "cover"])?;
        let restores = self.body["in_trash"] == false;
        let at = if restores { self.world.visible_page(self.bot, id)? } else { self.editable(id)? };
        let source = self.world.pages[at].source.clone();
        self.wanted_columns(source.as_deref())?;
        let cells =
            source.map(|source| values::cells(self.world, &source, &self.body["properties"])).transpose()?;
        let version = self.world.edit(at, &self.bot.id);
        version.cells.extend(cells.unwrap_or_default());
        version.in_trash = self.body["in_trash"] == true;
        self.page(at)
    }

    fn property(&self, id: &str, column: &str) -> Answer {
        let page = &self.world.pages[self.world.visible_page(self.bot, id)?];
        let found = page.source.as_ref().and_then(|source| self.world.source(source).column(column));
        let column = found.ok_or_else(|| not_found("property", column))?;
        let (kind, cell) = (column.kind.as_str(), page.now.cell(&column.id));
        let whole = render::property(self.world, self.bot, column, cell);
        let item =
            |value: &Value| json!({"object": "property_item", "id": column.id, "type": kind, kind: value});
        let items = match kind {
            "relation" => render::related(self.world, self.bot, column, cell)
                .iter()
                .map(|id| item(&json!({"id": id})))
                .collect(),
            "title" | "rich_text" => whole[kind].as_array().unwrap().iter().map(item).collect(),
            _ => return Ok(item(&whole[kind])),
        };
        render::paged("property_item", items, &self.paging())
    }

    /// The dashed id, and the position of the page that it is or that holds it.
    fn page_or_block(&self, text: &str) -> Answer<(String, usize)> {
        let id = id(text)?;
        let at = self.world.positions.get(&id).or(self.world.block_pages.get(&id));
        let at = *at.filter(|at| self.world.sees(self.bot, **at)).ok_or_else(|| not_found("block", &id))?;
        let page = &self.world.pages[at];
        let exists = page.id == id || page.blocks.iter().any(|block| block.id == id);
        if exists { Ok((id, at)) } else { Err(not_found("block", &id)) }
    }

    fn blocks(&self, at: usize, skip: usize) -> Vec<Value> {
        let page = &self.world.pages[at];
        page.blocks.iter().skip(skip).map(|block| content::block(page, block)).collect()
    }

    fn rewrite(&mut self, at: usize, markdown: &str) {
        self.world.edit(at, &self.bot.id);
        content::replace(self.world, at, markdown);
    }

    fn append(&mut self, id: &str) -> Answer {
        only_keys(self.body, &["children", "position"])?;
        let (at, added) = (self.editable(id)?, content::from_blocks(&self.body["children"])?);
        let before = self.world.pages[at].blocks.len();
        self.rewrite(at, &format!("{}\n{added}", content::markdown(&self.world.pages[at])));
        Ok(render::list("block", self.blocks(at, before), None))
    }

    fn comments(&self) -> Answer {
        permit(self.bot.reads_comments)?;
        let (parent, _) = self.page_or_block(&self.request.parameters("block_id").concat())?;
        let own = self.world.comments.iter().filter(|comment| comment.parent == parent);
        render::paged(
            "comment",
            own.map(|comment| render::comment(self.world, comment)).collect(),
            &self.paging(),
        )
    }

    fn comment_text(&self) -> Answer<String> {
        self.body["markdown"]
            .as_str()
            .map_or_else(|| rich_text(&self.body["rich_text"]), |text| Ok(text.into()))
    }

    fn create_comment(&mut self) -> Answer {
        permit(self.bot.inserts_comments)?;
        only_keys(self.body, &["parent", "discussion_id", "rich_text", "markdown", "display_name"])?;
        let thread =
            self.world.comments.iter().find(|comment| self.body["discussion_id"] == comment.discussion);
        let named = self.body["parent"]["page_id"].as_str().or(self.body["parent"]["block_id"].as_str());
        let parent = named.or(thread.map(|comment| comment.parent.as_str()));
        let (parent, at) = self.page_or_block(parent.ok_or_else(|| invalid("parent should be defined."))?)?;
        self.editable(&self.world.pages[at].id)?;
        let comment = self.world.add_comment(&parent, &self.bot.id, &self.comment_text()?);
        let reply = render::comment(self.world, &comment);
        Ok(if self.bot.reads_comments { reply } else { json!({"object": "comment", "id": comment.id}) })
    }

    fn change_comment(&mut self, text: &str) -> Answer {
        permit(self.bot.inserts_comments)?;
        let id = id(text)?;
        let at =
            self.world.comments.iter().position(|comment| comment.id == id && comment.author == self.bot.id);
        let at = at.ok_or_else(|| not_found("comment", &id))?;
        let comment = if self.request.method == "DELETE" {
            self.world.comments.remove(at)
        } else {
            self.world.comments[at].text = self.comment_text()?;
            self.world.comments[at].clone()
        };
        Ok(render::comment(self.world, &comment))
    }

    fn search(&self) -> Answer {
        only_keys(self.body, &["query", "filter", "sort", "start_cursor", "page_size"])?;
        let kind = self.body["filter"]["value"].as_str();
        require(
            matches!(kind, None | Some("page" | "data_source")),
            "filter.value should be `page` or `data_source`.",
        )?;
        let (world, words) = (&*self.world, self.body["query"].as_str().unwrap_or_default().to_lowercase());
        let matches = |title: &str| title.to_lowercase().contains(&words);
        let sources = world
            .sources
            .iter()
            .filter(|source| kind != Some("page") && source.is_seen_by(self.bot) && matches(&source.name));
        let pages = world.pages.iter().enumerate().filter(|(at, page)| {
            let title = page.now.cell("title").as_str().unwrap_or_default();
            kind != Some("data_source") && !page.now.in_trash && world.sees(self.bot, *at) && matches(title)
        });
        let pages = pages.take(1000).map(|(_, page)| render::page(world, self.bot, page, &page.now, &[]));
        render::paged(
            "page_or_data_source",
            sources.map(|source| render::source(world, source)).chain(pages).collect(),
            self.body,
        )
    }
}
