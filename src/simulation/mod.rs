//! Seeded histories of the real task lifecycle and outbox. `docs/reliability.md` has the method.

mod board;
mod events;
mod history;
mod seeds;
mod session;
mod verdict;
mod worker;
mod world;
