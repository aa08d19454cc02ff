//! What the double knows of a design. It goes by patterns, to share no mistake with our reader.

use std::collections::BTreeSet;

use regex_lite::Regex;

use crate::peano::elf::Architecture;

pub struct Design {
    /// Without comments.
    pub text: String,
}

impl Design {
    pub fn new(text: &str) -> Self {
        let text = regex("//.*").replace_all(text, "").into();
        Self { text }
    }

    pub fn architecture(&self) -> Architecture {
        if self.text.contains("(npu2") {
            Architecture::Aie2p
        } else {
            Architecture::Aie2
        }
    }

    pub fn has_cores(&self) -> bool {
        self.text.contains("aie.core")
    }

    pub fn has_sequence(&self) -> bool {
        self.text.contains("runtime_sequence")
    }

    /// Whether a kernel may be LLVM IR.
    pub fn merges_kernels(&self) -> bool {
        self.text.contains("\"merge\"")
    }

    /// Counts those with this symbol, or else all.
    pub fn count_devices(&self, symbol: Option<&str>) -> usize {
        let device = regex(r"aie\.device\(\w+\) *(?:@(\w+))?");
        (device.captures_iter(&self.text))
            .map(|found| found.get(1).map_or("main", |it| it.as_str()))
            .filter(|&own| symbol.is_none_or(|symbol| symbol == own))
            .count()
    }

    pub fn linked_files(&self) -> BTreeSet<&str> {
        let attribute = r#"link_(?:with|files) *= *("[^"]*"|\[[^\]]*\])"#;
        let values = captures(attribute, &self.text).into_iter();
        values.flat_map(|it| captures(r#""([^"]*)""#, it)).collect()
    }

    pub fn called_symbols(&self) -> Vec<&str> {
        captures(r#"call @"?([^"( ]+)"#, &self.text)
    }

    pub fn without_declarations(&self) -> Self {
        let text = regex(r"func\.func.*").replace_all(&self.text, "").into();
        Self { text }
    }

    /// All that reaches the array's configuration.
    pub fn without_sequence_bodies(&self) -> String {
        let opening = regex(r"runtime_sequence[^{]*\{");
        let (mut kept, mut rest) = (String::new(), self.text.as_str());
        while let Some(found) = opening.find(rest) {
            kept += &rest[..found.end()];
            rest = after_closing_brace(&rest[found.end()..]);
        }
        kept + rest
    }
}

fn after_closing_brace(body: &str) -> &str {
    let mut depth = 1;
    let closes = |character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0
    };
    body.split_once(closes).map_or("", |(_, rest)| rest)
}

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are constants")
}

/// What the pattern's one group holds, at each match.
pub fn captures<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    let group = |found: regex_lite::Captures<'a>| found.extract::<1>().1[0];
    regex(pattern).captures_iter(text).map(group).collect()
}
