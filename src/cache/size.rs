//! Sizes as people write them.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

const PREFIXES: [&str; 5] = ["", "K", "M", "G", "T"];

/// A number of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let upper = text.trim().to_ascii_uppercase();
        let (number, unit) = upper.split_at(upper.trim_end_matches(char::is_alphabetic).len());
        let prefix = (unit.strip_suffix("IB").or(unit.strip_suffix('B'))).unwrap_or(unit);
        let power = PREFIXES.iter().position(|it| *it == prefix);
        match (number.trim().parse::<f64>(), power) {
            (Ok(number), Some(power)) if number >= 0.0 => {
                Ok(Self((number * (1_u64 << (10 * power)) as f64) as u64))
            }
            _ => Err(format!("`{text}` is not a size, such as `500M` or `5G`")),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.max(1).ilog(1024) as usize).min(PREFIXES.len() - 1) {
            0 => write!(f, "{} B", self.0),
            power => {
                let number = self.0 as f64 / (1_u64 << (10 * power)) as f64;
                write!(f, "{number:.1} {}iB", PREFIXES[power])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_binary_in_any_spelling() {
        for text in ["1536", "1536B", "1.5k", "1.5 KB", " 1.5KiB"] {
            assert_eq!(text.parse(), Ok(Size(1536)), "{text}");
        }
        for text in ["", "G", "-1M", "5X", "nan", "1,5G", "5é"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
        assert_eq!(Size(5 << 30).to_string(), "5.0 GiB");
        assert_eq!(Size(0).to_string(), "0 B");
    }
}
