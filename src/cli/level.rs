//! The option `-O`.

use crate::SizeGoal;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Level {
    #[value(name = "0")]
    None,
    #[value(name = "1", alias = "g")]
    Less,
    #[value(name = "2")]
    Default,
    #[value(name = "3")]
    Aggressive,
    /// As 2, but with less unrolling and inlining
    #[value(name = "s")]
    Small,
    /// As s, but smaller still
    #[value(name = "z")]
    Smallest,
}

impl Level {
    pub fn number(self) -> u8 {
        match self {
            Level::None => 0,
            Level::Less => 1,
            Level::Default | Level::Small | Level::Smallest => 2,
            Level::Aggressive => 3,
        }
    }

    pub fn size_goal(self) -> Option<SizeGoal> {
        match self {
            Level::Small => Some(SizeGoal::Small),
            Level::Smallest => Some(SizeGoal::Smallest),
            _ => None,
        }
    }
}
