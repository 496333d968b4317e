mod columns;
mod faults;
pub mod fixture;
mod recorded;
