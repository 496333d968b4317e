//! Seeded histories of the real event loop, with stand-ins for its services. `docs/development/testing.md#simulation` has the method.

mod bench;
mod board;
mod checks;
mod events;
mod forge;
mod history;
mod host;
mod seeds;
mod session;
mod world;
