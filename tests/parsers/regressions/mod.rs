//! The right result for inputs that are too long, or too particular, for chance to make.

mod models;
mod texts;
