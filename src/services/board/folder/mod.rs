//! The board that is a folder of Markdown files.

mod board;
pub mod documents;
mod files;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod header;
mod identity;
mod inspect;
mod journal;
mod markdown_files;
mod notes;
mod proposals;
mod route;
mod strays;
mod task_file;
#[cfg(test)]
mod tests;

pub use board::FolderBoard;
