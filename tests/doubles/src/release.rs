//! The releases of mlir-aie, and what changed with them.

use std::fmt;
use std::str::FromStr;

use crate::failure::{Failure, Result, fail};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(u8, u8, u8);

/// The program that aiecc is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    Python,
    Native,
    /// Makes only what is asked for, along a graph of named edges.
    Graph,
}

impl Release {
    pub const NATIVE: Self = Self(1, 3, 0);
    pub const GRAPH: Self = Self(1, 4, 0);
    pub const PEANO_BY_DEFAULT: Self = Self(1, 4, 1);
    pub const DIRECT_ACQUIRE: Self = Self(1, 4, 3);
    pub const PLACES_AFTER_COMPILING: Self = Self(1, 4, 4);

    pub fn driver(self) -> Driver {
        if self < Self::NATIVE {
            Driver::Python
        } else if self < Self::GRAPH {
            Driver::Native
        } else {
            Driver::Graph
        }
    }

    /// The version of Peano that goes with it.
    pub fn peano(self) -> &'static str {
        match self {
            Self(1, 0..=2, _) => "19.0.0.2025121501",
            Self(1, 3, _) => "21.0.0.2026062301",
            Self(1, 4, 0) => "21.0.0.2026072001",
            Self(1, 4, 1 | 2) => "21.0.0.2026080301",
            Self(1, 4, 3) => "22.0.0.2026090701",
            Self(1, 4, 4) => "22.0.0.2026092101+0006955e",
            _ => "22.0.0.2026102001+4f5df13d",
        }
    }
}

impl FromStr for Release {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self> {
        let [major, minor, patch] = text.split('.').collect::<Vec<_>>()[..] else {
            fail!("doubles: `{text}` is not a release, such as 1.4.2");
        };
        Ok(Self(major.parse()?, minor.parse()?, patch.parse()?))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}
