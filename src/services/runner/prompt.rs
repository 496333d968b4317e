//! The three parts of a prompt: recall, the body, and the output discipline.

pub const NO_MEMORY: &str = "<!-- no memory available -->";

const OUTPUT_DISCIPLINE: &str = "\
<output-discipline>
This session is unattended, and nobody reads along. Leave out preamble and postamble. Do not repeat code, file \
contents, diffs or tool output that the conversation already has. When a tool call works, go on without narrating \
it. Spend your words on the journal entry and the final report. This block governs prose only: it never permits \
less work, a skipped check or a thin journal entry.
</output-discipline>";

pub fn assemble(recall: Option<&str>, body: &str) -> String {
    format!("{}\n\n{}\n\n{OUTPUT_DISCIPLINE}", recall.unwrap_or(NO_MEMORY), body.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_output_discipline_is_pinned() {
        let hash = crate::base::text::words::digest(OUTPUT_DISCIPLINE, 64);
        assert_eq!(hash, "b670c6e7135e26f3e9f7843b1c74e061032a00b10c580c15741589996b2ea592");
    }
}
