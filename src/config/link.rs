//! Extracts ids from pasted links.

use url::Url;

/// Whether the text is a Notion id, a link on Notion's host, or a URL that ends in a Notion id.
pub fn is_notion(text: &str) -> bool {
    let is_notion_host = |host: &str| {
        let host = format!(".{}", host.to_lowercase());
        [".notion.so", ".notion.com", ".notion.site"].iter().any(|domain| host.ends_with(domain))
    };
    dashed(without_brackets(text)).is_some()
        || parse(text).is_some_and(|url| url.host_str().is_some_and(is_notion_host))
        || (text.contains("://") && collection_id(text).is_some())
}

/// The database or data source that the link names. A view or an open page in it is ignored.
pub fn collection_id(text: &str) -> Option<String> {
    dashed(without_brackets(text)).or_else(|| id_in_path(&parse(text)?))
}

/// The page that the link names, also when it is open over a database.
pub fn page_id(text: &str) -> Option<String> {
    let peeked = parse(text)
        .and_then(|url| url.query_pairs().find(|(key, _)| key == "p").and_then(|(_, id)| dashed(&id)));
    peeked.or_else(|| collection_id(text))
}

/// The id in what a person typed for a task: the id itself, its link or its file.
pub fn task_id(typed: &str) -> String {
    task_file_id(typed).or_else(|| page_id(typed)).unwrap_or_else(|| typed.trim().to_string())
}

pub fn task_file_id(path: &str) -> Option<String> {
    Some(std::path::Path::new(path.strip_suffix(".md")?).file_name()?.to_str()?.to_string())
}

/// Whether it can be an owner's, a repository's or a team's name in the path of a request.
pub fn is_name(text: &str) -> bool {
    text.chars().any(|c| c != '.') && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// The identifier in `ENG-12` or in the link of an issue on Linear, after the workspace if it is a link.
pub fn linear_issue(typed: &str) -> Option<(Option<String>, String)> {
    let identifier = |text: &str| {
        let (team, number) = text.split_once('-')?;
        let is_key = !team.is_empty() && team.chars().all(|c| c.is_ascii_alphanumeric());
        Some(format!("{}-{}", team.to_uppercase(), number.parse::<u32>().ok().filter(|_| is_key)?))
    };
    let Some(url) = parse(typed).filter(|url| url.host_str() == Some("linear.app")) else {
        return Some((None, identifier(typed.trim())?));
    };
    match Vec::from_iter(url.path_segments()?)[..] {
        [workspace, "issue", issue, ..] => Some((Some(workspace.to_lowercase()), identifier(issue)?)),
        _ => None,
    }
}

/// The form that Notion answers with: dashed, in lower case.
pub fn dashed(id: &str) -> Option<String> {
    matches!(id.len(), 32 | 36).then(|| uuid::Uuid::try_parse(id).ok()).flatten().map(|id| id.to_string())
}

/// Without the brackets that chat programs and Markdown put around a link.
pub(super) fn without_brackets(text: &str) -> &str {
    let text = text.trim();
    let target =
        text.strip_suffix(')').and_then(|text| text.rsplit_once("](")).map_or(text, |(_, target)| target);
    target.trim_matches(['<', '>'])
}

fn parse(text: &str) -> Option<Url> {
    let text = without_brackets(text);
    Url::parse(&if text.contains("://") { text.to_string() } else { format!("https://{text}") }).ok()
}

fn id_in_path(url: &Url) -> Option<String> {
    let last = url.path_segments().and_then(|mut segments| segments.rfind(|segment| !segment.is_empty()));
    let last = last.or(url.host_str())?;
    // From the end, because a title can end in hex letters.
    [36, 32].into_iter().find_map(|length| dashed(last.get(last.len().checked_sub(length)?..)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "38c9ce7b-60a4-81d1-85fa-deb7ce88ad6c";
    const HEX: &str = "38c9ce7b60a481d185fadeb7ce88ad6c";
    const OTHER: &str = "aaaaaaaabbbb4ccc8dddeeeeeeeeeeee";

    #[test]
    fn every_pasted_form_gives_the_collection() {
        for link in [
            ID.to_uppercase(),
            format!(" {HEX} "),
            format!("https://app.notion.com/p/Tasks-{HEX}?v={OTHER}&source=copy_link"),
            format!("https://www.notion.so/team/Cafe-decade{HEX}/"),
            format!("notion.so/{HEX}?v={OTHER}&p={OTHER}&pm=s"),
            format!("notion://www.notion.so/{HEX}#{OTHER}"),
            format!("<https://team.notion.site/T%C3%A2ches-{HEX}>"),
            format!("[Tasks](https://notion.com/{ID})"),
            format!("collection://{ID}"),
        ] {
            assert!(is_notion(&link), "{link}");
            assert_eq!(collection_id(&link).as_deref(), Some(ID), "{link}");
        }
    }

    #[test]
    fn an_open_page_wins_when_a_page_is_wanted() {
        assert_eq!(page_id(&format!("https://notion.so/T-{OTHER}?v={OTHER}&p={HEX}")).as_deref(), Some(ID));
    }

    #[test]
    fn folders_and_links_without_an_id_are_told_apart() {
        assert!(!is_notion("./tasks") && !is_notion("notion/tasks"));
        assert!(is_notion("https://notion.so/TASK-123"));
        assert_eq!(collection_id("https://notion.so/TASK-123"), None);
    }

    #[test]
    fn another_sites_link_needs_a_notion_id() {
        assert!(!is_notion("https://github.com/acme/site/issues") && !is_notion("https://mynotion.so/tasks"));
        assert!(is_notion(&format!("https://wiki.example.org/Tasks-{HEX}")));
        assert!(!is_notion(&format!("boards/{HEX}")));
    }
}
