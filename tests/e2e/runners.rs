//! The contract that every runner keeps, against the real CLIs. Most cases are written beside their feature.

use crate::support::*;

/// Makes a test of each case for each runner. One that is marked `on Notion` runs there too, with Claude.
macro_rules! conformance {
    ($($module:ident::$case:ident $(on $board:ident)?),+ $(,)?) => {$(
        conformance!(@case $module $case $($board)?);
    )+};
    (@case $module:ident $case:ident) => {
        use crate::$module::$case;
        on_both_runners!($case);
    };
    (@case $module:ident $case:ident $board:ident) => {
        mod $case {
            use crate::support::{Board, Runner};
            use crate::$module::$case;

            #[test]
            fn claude() {
                $case(Runner::Claude, Board::Folder);
            }

            #[test]
            fn codex() {
                $case(Runner::Codex, Board::Folder);
            }

            #[test]
            fn claude_on_another_board() {
                $case(Runner::Claude, Board::$board);
            }
        }
    };
}

conformance! {
    approvals::a_person_answers_and_a_dead_worker_denies,
    approvals::a_request_that_expires_denies,
    checks::a_failed_check_is_mended_in_the_same_session on Notion,
    cycle::a_ready_card_reaches_review on Notion,
    endings::the_time_limit_ends_the_session_and_all_it_started,
    endings::the_turn_limit_blocks_the_card_and_keeps_the_work,
    feedback::a_comment_and_ready_resume_the_session on Notion,
    guard::no_spelling_of_push_commit_tag_or_stash_gets_through,
    hangs::a_silent_run_is_interrupted_with_its_cost_and_then_resumed,
    journal::a_second_call_updates_the_entry on Notion,
    journal::a_skipped_journal_gets_one_draft_and_a_flag on Notion,
    mail::mail_during_a_tool_call_comes_once_with_its_result_and_outlasts_a_kill,
    plans::a_plan_is_revised_and_then_carried_out_by_the_same_session on Notion,
    prompt::the_nearest_execute_task_skill_goes_into_the_system_prompt,
    prompt::the_prompt_has_three_parts_and_the_last_never_changes on Notion,
    questions::a_jobs_session_resumes_on_its_answer,
    questions::a_question_survives_a_restart_and_a_comment_answers_it on Notion,
    recovery::a_good_run_leaves_no_process,
    recovery::after_a_power_cut_a_lost_transcript_gets_one_fresh_session,
    recovery::the_orphan_is_ended_its_cost_is_booked_once_and_its_session_resumes,
    roster::a_job_is_a_turn_in_the_agents_org_and_a_reminder_follows_without_a_poll,
}

on_both_runners!(the_model_is_told_of_the_workers_tools_the_skills_and_the_repositorys_rules);

fn the_model_is_told_of_the_workers_tools_the_skills_and_the_repositorys_rules(runner: Runner) {
    let world = World::on(runner, Board::Folder);
    let skill = |name| format!("---\nname: {name}\ndescription: A way to work.\n---\nBe brief.\n");
    write_file(&world.layer().join("skills/house-style/SKILL.md"), skill("house-style"));
    world.site.publish(".claude/skills/ship-site/SKILL.md", skill("ship-site"));
    world.site.publish("CLAUDE.md", "Indent with tabs.");
    world.add(task("Any task"));

    world.once().exits(0);

    let first = world.model.requests().remove(0);
    assert_eq!(first.runner(), runner);
    assert_has(&first.everything(), &["house-style", "ship-site", "Indent with tabs."]);
    assert_has(&first.everything(), &["no_change_needed", "request_attention", "expires_in"]);
    assert_eq!(world.last_run().rest["runner"], runner.name());
}
