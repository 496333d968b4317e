//! The fuzz target for the shell lines that `allowed_tools` is held against.

use super::shell;

pub fn shell_split(bytes: &[u8]) {
    let line = String::from_utf8_lossy(bytes);
    let Some(commands) = shell::commands(&line) else { return };
    for word in commands.iter().flat_map(|command| &command.words) {
        let words = shlex::split(&word.typed);
        assert_eq!(words.as_ref().map(Vec::len), Some(1), "{:?} is not one word", word.typed);
        // A backslash between double quotes is kept as typed.
        assert!(word.typed.contains('\\') || words == Some(vec![word.text.clone()]), "{:?}", word.typed);
    }
    // An open here-document or redirection takes in the next line, as it does in a shell.
    if !line.contains(['<', '>']) {
        let longer = shell::commands(&format!("{line}\nrm x")).unwrap_or_default();
        let last = longer.last().and_then(|command| command.words.first());
        assert_eq!(last.map(|word| word.text.as_str()), Some("rm"), "a line hid the next one");
    }
}
