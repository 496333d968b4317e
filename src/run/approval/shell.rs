//! A rough parser of shell commands: which hosts a command names, and whether it only reads.

use std::collections::BTreeSet;

/// In bytes.
const LONGEST: usize = 100_000;
pub const LOCAL: &str = "local";
const READ_ONLY_PROGRAMS: [&str; 12] =
    ["cat", "df", "du", "echo", "grep", "head", "ls", "ps", "pwd", "stat", "tail", "wc"];
/// The options of ssh that take a value.
const SSH_VALUE_OPTIONS: &str = "BbcDEeFIiJLlmOoPpQRSWw";

/// The hosts on which `command` may change something. Empty if it only reads.
/// `None` if it is too long, or uses syntax that this reader cannot follow.
pub fn changed_hosts(command: &str) -> Option<BTreeSet<String>> {
    if command.len() > LONGEST {
        return None;
    }
    // A command that could redirect, expand or hide a word never counts as read-only.
    let is_plain = command.chars().all(|c| c.is_alphanumeric() || " -_./,:=+@%'\"|;&\n".contains(c));
    let mut hosts = BTreeSet::new();
    for words in simple_commands(command)?.iter().filter(|words| !(is_plain && only_reads(words))) {
        let named = named_hosts(words)?;
        hosts.extend(named.is_empty().then(|| LOCAL.to_string()).into_iter().chain(named));
    }
    Some(hosts)
}

/// The host of a URL, of `user@host:path` or of a bare name, in lower case.
pub fn host_name(target: &str) -> String {
    let rest = target.split_once("://").map_or(target, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let address = authority.rsplit('@').next().unwrap_or_default();
    let name = match address.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None if address.parse::<std::net::Ipv6Addr>().is_ok() => Some(address),
        None => address.split(':').next(),
    };
    match name.unwrap_or_default().to_lowercase().trim_end_matches('.') {
        "" | "localhost" | "127.0.0.1" | "::1" => LOCAL.into(),
        name => name.into(),
    }
}

fn only_reads(words: &[String]) -> bool {
    match words {
        [git, action, rest @ ..] if git == "git" => {
            ["status", "diff", "log", "show"].contains(&action.as_str())
                && !rest.iter().any(|word| word.starts_with("--ou") || word.starts_with("--ext"))
        }
        _ => words.first().is_some_and(|program| READ_ONLY_PROGRAMS.contains(&program.as_str())),
    }
}

/// A program counts at any position, so that `sudo`, `env` and `timeout` hide nothing.
fn named_hosts(words: &[String]) -> Option<Vec<String>> {
    let mut hosts = Vec::new();
    // Each looks at the words that follow it, so a repetition finds nothing new.
    let (mut has_copied, mut searched_to) = (false, 0);
    for (at, word) in words.iter().enumerate() {
        let rest = &words[at + 1..];
        match word.rsplit('/').next().unwrap_or_default() {
            "ssh" | "mosh" | "sftp" => {
                return Some(hosts.into_iter().chain(ssh_target(rest).map(host_name)).collect());
            }
            "scp" | "rsync" if !has_copied => {
                has_copied = true;
                let is_remote =
                    |word: &&String| word.split_once(':').is_some_and(|(host, _)| !host.contains(['/', ' ']));
                hosts.extend(rest.iter().filter(is_remote).map(|word| host_name(word)));
            }
            "sh" | "bash" if at >= searched_to => {
                let flag = rest.iter().position(|word| word.starts_with('-') && word.ends_with('c'));
                searched_to = flag.map_or(words.len(), |flag| at + 1 + flag);
                let script = words.get(searched_to + 1);
                hosts.extend(script.map_or(Some(BTreeSet::new()), |script| changed_hosts(script))?);
            }
            _ if word.contains("://") && !word.contains(char::is_whitespace) => hosts.push(host_name(word)),
            _ => {}
        }
    }
    Some(hosts)
}

fn ssh_target(arguments: &[String]) -> Option<&str> {
    let mut arguments = arguments.iter();
    loop {
        let argument = arguments.next()?;
        let Some(letters) = argument.strip_prefix('-') else { return Some(argument) };
        if letters.find(|c| SSH_VALUE_OPTIONS.contains(c)).is_some_and(|at| at + 1 == letters.len()) {
            arguments.next();
        }
    }
}

/// The words of each, without their quotes. `None` for a comment, a here-document, `$'…'`, a substitution
/// inside double quotes, or a quote that is not closed: each could hide a command or name a host in vain.
fn simple_commands(command: &str) -> Option<Vec<Vec<String>>> {
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), String::new());
    let (mut characters, mut quote) = (command.chars(), None);
    while let Some(c) = characters.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '\\') => word.extend(characters.next().filter(|next| *next != '\n')),
            (None, '#') if word.is_empty() => return None,
            (None, '<') if word.ends_with('<') => return None,
            (None, '\'') | (Some('"'), '(') if word.ends_with('$') => return None,
            (Some('"'), '`') => return None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '&') if word.ends_with('>') => word.push(c),
            (None, ' ' | '\t') => words.push(std::mem::take(&mut word)),
            (None, ';' | '|' | '&' | '\n' | '(' | ')' | '`') => {
                words.push(std::mem::take(&mut word));
                commands.push(std::mem::take(&mut words));
            }
            _ => word.push(c),
        }
    }
    words.push(word);
    commands.push(words);
    commands.iter_mut().for_each(|words| words.retain(|word| !word.is_empty()));
    commands.retain(|words| !words.is_empty());
    quote.is_none().then_some(commands)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_names_its_hosts() {
        for (command, hosts) in [
            ("git status && ls -l | head; echo 'a; rm b'", ""),
            ("echo a > b", "local"),
            ("echo $(rm a)", "local"),
            ("curl 'http://a.example/#top' && echo a#b", "a.example local"),
            ("ls & rm a", "local"),
            ("git diff --output=a", "local"),
            ("PAGER=x git log", "local"),
            ("sudo ssh -p 22 -vi key -oA=b root@DB1 'a; curl http://b.example' 2>&1", "db1"),
            ("ssh db1 a; rm b", "db1 local"),
            ("bash -lc 'ssh db1 a'", "db1"),
            ("rsync -a ./a:b me@web:/srv", "web"),
            ("curl -X POST https://u:p@api.example:8443/a@b http://[::1]:80/", "api.example local"),
        ] {
            assert_eq!(Vec::from_iter(changed_hosts(command).unwrap()).join(" "), hosts, "{command}");
        }
    }
}
