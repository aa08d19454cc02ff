//! The parameters of a sweep, and how they reach a design.

use std::str::FromStr;

use crate::Design;
use crate::build::is_script;
use crate::ops::design_options::DesignOptions;

/// A parameter with its values, from `NAME[:MACRO]=VALUE,...`.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub(super) name: String,
    /// What a script is given, before the value.
    flag: Option<String>,
    pub(super) macros: Vec<String>,
    pub(super) values: Vec<String>,
}

impl FromStr for Axis {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write it as tile=16,32,64, or as tile:MACRO=16,32,64";
        let (head, values) = text.split_once('=').ok_or(FORM)?;
        let (name, named) = head
            .split_once(':')
            .map_or((head, None), |it| (it.0, Some(it.1)));
        let upper = name
            .trim_start_matches('-')
            .replace('-', "_")
            .to_uppercase();
        let macros = match named {
            Some(named) => Vec::from_iter((!named.is_empty()).then(|| named.to_owned())),
            // aie_api does not compile beside a macro such as M.
            None if upper.len() < 2 => vec![format!("DIM_{upper}")],
            None => vec![format!("DIM_{upper}"), upper.clone()],
        };
        let is_word = |it: &String| it.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let values: Vec<_> = values.split(',').map(|it| it.trim().to_owned()).collect();
        let title = named.filter(|_| name.is_empty()).unwrap_or(name);
        if title.trim_start_matches('-').is_empty()
            || !macros.iter().all(is_word)
            || values.iter().any(String::is_empty)
        {
            return Err(FORM);
        }
        let dashes = match name.len() {
            _ if name.starts_with('-') => "",
            1 => "-",
            _ => "--",
        };
        Ok(Self {
            name: title.trim_start_matches('-').into(),
            flag: (!name.is_empty()).then(|| format!("{dashes}{name}")),
            macros,
            values,
        })
    }
}

impl Axis {
    pub(super) fn apply(&self, value: &str, design: &mut Design) {
        let mut options = DesignOptions::default();
        options.compile.defines = self
            .macros
            .iter()
            .map(|it| format!("{it}={value}"))
            .collect();
        if let Some(flag) = &self.flag
            && design.path().is_some_and(is_script)
        {
            options.script_arguments = vec![flag.into(), value.into()];
        }
        options.apply(design);
    }
}

/// Every choice of one value from each axis. The last varies fastest.
pub(super) fn grid(axes: &[Axis]) -> Vec<Vec<&str>> {
    let mut points = vec![Vec::new()];
    for axis in axes {
        let longer = points.iter().flat_map(|point: &Vec<&str>| {
            (axis.values.iter()).map(move |value| [&point[..], &[value.as_str()]].concat())
        });
        points = longer.collect();
    }
    points
}
