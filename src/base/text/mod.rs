//! Text that came from outside: decoding, cutting, fencing and masking it.

pub mod cut;
pub mod encoding;
pub mod fence;
pub mod file;
pub mod forge_text;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
pub mod json;
pub mod links;
pub mod masked_stream;
pub mod patch_secrets;
pub mod secret_shapes;
pub mod secret_values;
pub mod secrets;
pub mod words;
