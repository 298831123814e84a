//! The errors of parsing and matching.

use std::fmt;

/// An early error. The messages match those of other JavaScript engines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SyntaxError(pub(crate) &'static str);

impl SyntaxError {
    pub fn message(self) -> &'static str {
        self.0
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for SyntaxError {}

/// Why a match was aborted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchError {
    /// The poll callback returned false.
    Interrupted,
    /// The backtrack stack reached its limit.
    StackOverflow,
    /// The compiled pattern, or the input, exceeds the size limit.
    TooLarge,
}

impl fmt::Display for MatchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            MatchError::Interrupted => "Regular expression was interrupted",
            MatchError::StackOverflow => "Regular expression needs too much backtracking memory",
            MatchError::TooLarge => "Regular expression too large",
        })
    }
}

impl std::error::Error for MatchError {}
