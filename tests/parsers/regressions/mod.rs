//! Tests the parsers on inputs that random generation is unlikely to produce, because they are very
//! long or very specific.

mod models;
mod texts;
