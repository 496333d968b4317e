//! Picks the secrets out of variables and settings files: values with a secret's name, passwords in URLs, and keys.

use serde_json::Value;

use super::words::is_among;
use super::{json, links, secret_shapes, secrets};

/// A name may also end in one of these without a gap, as `PGPASSWORD` does.
const SECRET_ENDINGS: &str =
    "token secret password passwd passphrase apikey authkey accesskey secretkey privatekey";
const SECRET_WORDS: &str =
    "key keys pass pwd pw secrets credential credentials auth authorization cookie salt pepper pat webhook";
/// `API_KEY_PROD` is still a key.
const QUALIFIERS: &str =
    "prod production dev development staging test live old new base b64 base64 hex value data";
/// `TOKEN_FILE` says something about a secret, and is none.
const DESCRIPTIONS: &str =
    "file path dir name id url uri host region type algorithm endpoint user username prefix";
const PLAIN_KEYS: &str = "public publishable pub sort cache partition primary foreign routing project config";

/// In lower case, split at marks and before the capital of `apiKey`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        spaced.extend((c.is_uppercase() && previous.is_lowercase()).then_some(' '));
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(String::from).collect()
}

fn is_path(value: &str) -> bool {
    let has_no_key_marks = value.contains('.') || !value.contains(|c: char| c.is_uppercase());
    ["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start)) && has_no_key_marks
}

/// Whether the name says that this value is secret.
pub fn is_secret(name: &str, value: &str) -> bool {
    let mut words = words_of(name);
    let number = |c: char| c.is_ascii_digit();
    while words.pop_if(|last| is_among(QUALIFIERS, last) || last.chars().all(number)).is_some() {}
    let is_plain_key = words.iter().any(|word| is_among(PLAIN_KEYS, word));
    let is_secret_word = |word: &String| {
        let word = word.trim_end_matches(number);
        SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending))
            || (is_among(SECRET_WORDS, word) && !(is_plain_key && word.starts_with("key")))
    };
    let looks_random = value.len() >= 12
        && value.contains(number)
        && value.contains(char::is_alphabetic)
        && !value.contains([' ', ':']);
    match words.last() {
        None => false,
        Some(_) if is_path(value) || (name == "PWD" && value.starts_with('/')) => false,
        Some(only) if words.len() == 1 && only == "key" => looks_random,
        Some(last) if is_secret_word(last) => true,
        Some(_) if is_webhook(name, value) => true,
        Some(last) => looks_random && !is_among(DESCRIPTIONS, last) && words.iter().any(is_secret_word),
    }
}

pub fn is_webhook(name: &str, value: &str) -> bool {
    const HOSTS: [&str; 4] =
        ["hooks.slack.com/", "discord.com/api/webhooks/", "discordapp.com/api/webhooks/", "ntfy.sh/"];
    let rest = value.strip_prefix("https://").or(value.strip_prefix("http://"));
    rest.is_some_and(|rest| {
        name.to_lowercase().contains("webhook") || HOSTS.iter().any(|host| rest.starts_with(host))
    })
}

/// A secret, and the parts of it that are secret on their own.
pub fn with_parts(secret: &str) -> Vec<String> {
    let secret = secret.trim();
    let mut parts = vec![secret];
    let is_scheme = |scheme: &str| is_among("bearer basic token bot", &scheme.to_lowercase());
    parts.extend(secret.split_once(' ').filter(|(scheme, _)| is_scheme(scheme)).map(|(_, token)| token));
    if secret.contains('\n') {
        parts.extend(secret.lines().map(str::trim).filter(|line| line.len() >= 16 && !line.contains(' ')));
    } else if secret.starts_with("http") {
        // The last step of a webhook's path.
        parts.extend(secret.split('/').skip(3).last().filter(|last| last.len() >= 16));
    }
    parts.into_iter().map(String::from).chain(in_text(secret, Syntax::Plain)).collect()
}

pub fn in_variable(name: &str, value: &str) -> Vec<String> {
    if is_secret(name, value) { with_parts(value) } else { in_text(value, Syntax::Plain) }
}

/// A file in any of the usual forms. `name` has its folder before it, as in `secrets/db`.
pub fn in_file(name: &str, text: &str) -> Vec<String> {
    let file = name.rsplit('/').next().unwrap_or(name);
    let extension = file.rsplit('.').next().unwrap_or(file);
    let is_code = is_among("py js mjs cjs ts rb php go rs java kt cs swift ex exs lua", extension);
    let mut found = in_text(text, if is_code { Syntax::Code } else { Syntax::File });
    let whole = text.trim();
    if !whole.contains(char::is_whitespace)
        && !whole.trim_end_matches('=').contains('=')
        && name.split(['/', '.']).any(|part| is_secret(part, whole))
    {
        found.push(whole.into());
    }
    if file.ends_with("netrc") {
        let words = || text.split_whitespace();
        found.extend(
            words()
                .zip(words().skip(1))
                .filter(|(word, _)| *word == "password")
                .map(|(_, next)| unquoted(next)),
        );
    } else if file.contains("pgpass") {
        found.extend(text.lines().filter_map(|line| line.splitn(5, ':').nth(4)).map(unescaped));
    } else if let Ok((document, _)) = json::parse(text.as_bytes()) {
        in_json("", &document, &mut found);
    }
    found
}

fn in_json(name: &str, value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.extend(in_variable(name, text)),
        Value::Array(items) => items.iter().for_each(|item| in_json(name, item, found)),
        Value::Object(fields) => fields.iter().for_each(|(name, field)| in_json(name, field, found)),
        _ => {}
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    /// A value, such as a connection string.
    Plain,
    File,
    /// Only what stands in quotes is a value.
    Code,
}

fn in_text(text: &str, syntax: Syntax) -> Vec<String> {
    let mut found = in_urls(text);
    for key in secret_shapes::spans(text)
        .into_iter()
        .map(|span| &text[span])
        .filter(|span| secret_shapes::is_key(span))
    {
        found.extend(secret_shapes::key_lines(key).map(|line| key[line].to_string()));
    }
    in_pairs(text, syntax, &mut found);
    found
}

/// Passwords as typed and decoded, and a token that stands in place of a user.
pub fn in_urls(text: &str) -> Vec<String> {
    let secret = |rest: &str| {
        let url = rest.split(|c: char| c.is_whitespace() || c == '"').next()?;
        let authority = url.split('/').next()?;
        // A password may hold a slash, but a port followed by a path is none.
        let has_no_password = authority.split_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok());
        let login =
            if authority.contains('@') || has_no_password { authority } else { url }.rsplit_once('@')?.0;
        login
            .split_once(':')
            .map(|(_, password)| password)
            .or((login.len() >= 20).then_some(login))
            .map(String::from)
    };
    text.split("://").skip(1).filter_map(secret).flat_map(|typed| [links::decoded(&typed), typed]).collect()
}

/// `NAME=value`, `name: value`, `'name' => 'value'`, `('NAME', 'value')`, `<name>value<` and `"name" value="value"`.
fn in_pairs(text: &str, syntax: Syntax, found: &mut Vec<String>) {
    const ANY_SECRET: &str = "a1a1a1a1a1a1";
    let is_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    let (mut rest, mut is_first) = (text, syntax != Syntax::Plain);
    while let Some(start) = rest.find(is_name) {
        let starts_line = is_first || rest[..start].contains('\n');
        let (name, after) =
            rest[start..].split_at(rest[start..].find(|c| !is_name(c)).unwrap_or(rest.len() - start));
        (rest, is_first) = (after, starts_line && is_among("export set - ENV", name));
        let is_quoted = after.starts_with(['"', '\'']);
        let after = after[usize::from(is_quoted)..].trim_start_matches([']', ' ', '\t']);
        let marks = [
            ("=>", true),
            (":=", true),
            ("=", true),
            (">", true),
            (":", starts_line || is_quoted),
            (",", is_quoted),
            ("value=", is_quoted),
        ];
        let Some((mark, _)) = marks.into_iter().find(|(mark, counts)| *counts && after.starts_with(mark))
        else {
            continue;
        };
        if !is_secret(name, ANY_SECRET) {
            continue;
        }
        let typed = after[mark.len()..].trim_start_matches([' ', '\t']);
        let (length, readings) = match quoted(typed) {
            Some((length, inside)) => {
                (length, vec![inside.to_string(), unescaped(inside), inside.replace("''", "'")])
            }
            None if syntax == Syntax::Code || mark == "," => continue,
            None => bare(typed, starts_line && mark != ">"),
        };
        // In `key="ApiKey" value="…"`, the first value is the next name.
        if name != "key" || length > 100 || readings.iter().any(|value| is_secret(name, value)) {
            rest = &typed[length..];
        }
        for value in readings.into_iter().filter(|value| is_secret(name, value)) {
            let lines = value.lines().map(str::trim).filter(|line| line.len() >= 16 && !line.contains(' '));
            found.extend(lines.chain(value.strip_prefix("Bearer ")).map(String::from));
            found.push(value);
        }
    }
}

/// The length with its quotes, and what is inside them.
fn quoted(text: &str) -> Option<(usize, &str)> {
    let quote = ["\"\"\"", "\"", "'", "`"].into_iter().find(|quote| text.starts_with(quote))?;
    let inside = &text[quote.len()..];
    let closes = |at: &usize| {
        let is_doubled =
            quote == "'" && (inside[..*at].ends_with('\'') || inside[at + 1..].starts_with('\''));
        *at == 0 || !(is_doubled || (quote == "\"" && inside[..*at].ends_with('\\')))
    };
    // Without its closing quote it runs to the end of its line.
    let near = &inside[..inside.floor_char_boundary(secrets::LONGEST)];
    let end = near.match_indices(quote).map(|(at, _)| at).find(closes);
    let end = end.or_else(|| inside.find('\n')).unwrap_or(inside.len());
    Some((quote.len() + end, &inside[..end]))
}

/// Its length, and each way to read it. `fills_line` says that its name starts the line.
fn bare(text: &str, fills_line: bool) -> (usize, Vec<String>) {
    if !fills_line {
        let end = text.find(|c: char| c.is_whitespace() || ";&,<\"'}".contains(c)).unwrap_or(text.len());
        return (end, vec![text[..end].into(), links::decoded(&text[..end])]);
    }
    let (line, below) = text.split_once('\n').unwrap_or((text, ""));
    if is_among("| |- |+ > >- >+", line.trim()) {
        let indent = |line: &str| line.len() - line.trim_start().len();
        let margin = below.lines().next().map_or(0, indent).max(1);
        let block: Vec<_> = below.lines().take_while(|line| indent(line) >= margin).collect();
        let length = line.len() + block.iter().map(|line| line.len() + 1).sum::<usize>();
        return (length, vec![block.iter().map(|line| line.trim()).collect::<Vec<_>>().join("\n")]);
    }
    // Readers differ on where a comment or the next pair starts.
    let before = |mark| line.split(mark).next().unwrap_or(line).trim().to_string();
    (line.len(), vec![before(" #"), before("#"), before(";"), before("\t#")])
}

fn unquoted(text: &str) -> String {
    text.trim_matches(['"', '\'']).into()
}

fn unescaped(text: &str) -> String {
    let parts = text.split("\\\\").map(|part| part.replace("\\n", "\n").replace('\\', ""));
    parts.collect::<Vec<_>>().join("\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_in_each_usual_form() {
        for (name, text) in [
            (".env", "A=1\nexport DB_PASSWORD=@@ # note"),
            (".env", "not a pair\n# OLD_API_KEY_2 = \"@@\""),
            (".env", "SECRET_KEY_BASE='@@'\nB=''"),
            (".env", "DATABASE_URL=postgres://app:@@@db:5432/x"),
            (".env", "DSN=\"host=db password=@@ user=x\""),
            (".env", "HOOK=https://a.example/in?x=1&token=@@&y=2"),
            ("database.yml", "db:\n  user: x\n  password: @@\n"),
            ("secrets.yml", "- apiToken: |\n    @@\n  other: x"),
            ("config.json", r#"{"db":{"clientSecret":"@@"},"api_keys":["@@"]}"#),
            ("config.toml", "[db]\nsmtp_pass = \"@@\""),
            (".npmrc", "//registry.example/:_authToken=@@"),
            (".netrc", "machine a login b password @@"),
            (".pgpass", "db:5432:*:app:@@"),
            ("wp-config.php", "define( 'DB_PASSWORD', '@@' );"),
            ("settings.xml", "<server><password>@@</password></server>"),
            ("web.config", r#"<add key="ApiKey" value="@@"/>"#),
            ("config/master.key", "@@\n"),
            ("secrets/db", "@@"),
        ] {
            let secret = "Tr0ub4dor-horse";
            let found = in_file(name, &text.replacen("@@", secret, 2));
            assert!(found.iter().any(|value| value == secret), "{text}: {found:?}");
        }
    }

    #[test]
    fn other_values_are_not_secret() {
        let text = "NODE_ENV=development\nTOKEN_FILE=/run/token\nMAX_TOKENS=10000000\nAUTH_PROVIDER=keycloak\n\
            SORT_KEY=created_at\nSSH_KEY=~/.ssh/id_rsa\nTOKEN_URL=https://a.example:8443/@me/token\n\
            GIT_CONFIG_KEY_0=core.hooksPath\nAUTHOR=somebody-1234\nDB_PASSWORD=${FROM_ELSEWHERE}";
        let found: Vec<_> =
            in_file(".env", text).into_iter().filter(|value| secrets::is_plausible(value)).collect();
        assert_eq!(found, [""; 0]);
    }
}
