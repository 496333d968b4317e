//! Text that came from outside: decoding, cutting, fencing and masking it.

pub mod cut;
pub mod encoding;
pub mod fence;
pub mod file;
pub mod links;
pub mod secrets;
pub mod words;
