//! The bot's commands, and tasks' reports.
