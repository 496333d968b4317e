mod columns;
mod faults;
mod fixture;
mod recorded;
