//! An update from a known person, while it is handled.

use tokio_util::sync::CancellationToken;

use crate::model::{Incoming, Outgoing, Person};

pub struct Received {
    /// For a press, its text is the button's word.
    pub update: Incoming,
    pub person: Person,
    /// The next update waits for this.
    pub(super) turn: CancellationToken,
}

/// As an error, it keeps the update for another try.
#[derive(Debug, thiserror::Error)]
#[error("it is tried again later")]
pub struct Later;

impl Received {
    pub fn reply(&self, text: impl Into<String>) -> Outgoing {
        let Incoming { chat, bot, message_id, .. } = self.update;
        Outgoing { bot: Some(bot), reply_to: message_id, ..Outgoing::new(chat, text) }
    }

    /// To be called before a long wait, since updates are otherwise handled in order.
    pub fn let_others_pass(&self) {
        self.turn.cancel();
    }
}
