//! Talking to an agent through the bot.
