//! Keeps out of the scripts what is known to fail with macOS's bash 3.2 and BSD tools.

use regex_lite::Regex;

use crate::support::*;

const LINUX_ONLY: [&str; 2] = ["sandbox.sh", "test-systemd.sh"];
/// Each pattern with a line that it must find.
const UNPORTABLE: [(&str, &str); 12] = [
    (r"\b(mapfile|readarray|coproc|BASHPID|EPOCHSECONDS|globstar|inherit_errexit)\b", "mapfile -t a"),
    (r"\b(declare|local|typeset) -\w*[Aglnu]", "local -A a"),
    (r"\$\{\w+(\[.\])?(,|\^|@\w|\[-\d)", "echo ${a,,}"),
    (r"\|&|&>>|;;?&|\{\w+\}[<>]", "a |& b"),
    (r"\bwait -[nfp]|\[\[ (! )?-v ", "wait -n"),
    (r"(^\s*|exec |[|;(&] ?)(setsid|timeout|flock|tac) ", "exec setsid tail"),
    (r"\brealpath -|\breadlink -[em]", "realpath -m a"),
    (r"\bsed( -\w+)* -[irz]|\bgrep -\w*P", "sed -i s/a/b/ c"),
    (r"\b(stat -c|date -d|head -n -|xargs -d|base64 -w)", "stat -c %s a"),
    (r"\b(cp|mv|rm|ln|mkdir|mktemp|head|tail|sort|sed|date) --\w", "cp --reflink a b"),
    (r"\btar .*--(sort|owner|transform|mtime)", "tar -c --sort=name"),
    (r"\bfind .*-printf", "find . -printf %p"),
];

fn unportable_lines(script: &str) -> Vec<&str> {
    let mut patterns = Vec::from(UNPORTABLE.map(|(pattern, _)| pattern.to_string()));
    // Under `set -u`, bash 3.2 takes an empty array for an unset variable. `${a[@]+"${a[@]}"}` is safe.
    let empty_arrays = Regex::new(r"(\w+)=\(\)").unwrap();
    patterns.extend(
        empty_arrays.captures_iter(script).map(|name| format!(r#"[^+]"\$\{{{}\[[@*]\]\}}"#, &name[1])),
    );
    let unportable = Regex::new(&patterns.join("|")).unwrap();
    script.lines().filter(|line| !line.trim_start().starts_with('#') && unportable.is_match(line)).collect()
}

#[test]
fn the_scripts_use_nothing_that_macos_is_known_to_lack() {
    for line in UNPORTABLE.map(|(_, line)| line).into_iter().chain([r#"a=(); echo "${a[@]}""#]) {
        assert_eq!(unportable_lines(line), [line]);
    }
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts")).unwrap() {
        let path = entry.unwrap().path();
        if !LINUX_ONLY.iter().any(|name| path.ends_with(name)) {
            assert_eq!(unportable_lines(&read_file(&path)), [""; 0], "{}", path.display());
        }
    }
}
