//! What aiecc's flags and release change about a design.

use serde::{Deserialize, Serialize};

/// The default is the release that `setup` installs, with no flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AieccOptions {
    /// Buffers get their addresses in an order that can be foreseen.
    pub has_sequential_addresses: bool,
    /// Each load of a device becomes a reset and that device's configuration.
    pub expands_loads: bool,
    /// Routes are added from the shims to the tiles' control ports.
    pub has_control_overlay: bool,
    pub has_packet_fifos: bool,
    /// A task is pushed with no wait for room in its queue, so it may be dropped.
    pub overruns_queues: bool,
    /// A tile that has no descriptor left takes one from a task that has ended.
    pub reclaims_descriptors: bool,
    /// For cores that give none.
    pub stack_size: Option<u64>,
}

impl AieccOptions {
    /// `guards_queues` says whether the release can wait for room in a queue.
    pub fn new(flags: &[String], guards_queues: bool) -> Self {
        let find = |name| flag_value(flags, name);
        let is_on =
            |name| find(name).is_some_and(|it| it != "0" && !it.eq_ignore_ascii_case("false"));
        let loads_by_packets = is_on("load-pdi-to-ctrl-pkt");
        Self {
            has_sequential_addresses: find("alloc-scheme") == Some("basic-sequential"),
            expands_loads: is_on("expand-load-pdis") || loads_by_packets,
            has_control_overlay: is_on("generate-ctrl-pkt-overlay") || loads_by_packets,
            has_packet_fifos: is_on("packet-sw-objFifos"),
            overruns_queues: !guards_queues || is_on("no-enforce-dma-queue-depth"),
            reclaims_descriptors: is_on("reclaim-runtime-bds"),
            stack_size: find("default-stack-size")
                .and_then(|it| it.parse().ok())
                .filter(|&it| it > 0),
        }
    }

    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// What follows the flag's `=`, or else the next word. The last of a repeated flag wins.
pub(crate) fn flag_value<'a>(flags: &'a [String], name: &str) -> Option<&'a str> {
    flags.iter().enumerate().rev().find_map(|(index, flag)| {
        let flag = flag.strip_prefix('-')?.trim_start_matches('-');
        match flag.strip_prefix(name)? {
            "" => Some(flags.get(index + 1).map_or("", String::as_str)),
            rest => rest.strip_prefix('='),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_read_as_aiecc_reads_them() {
        let of = |text: &str| {
            AieccOptions::new(&Vec::from_iter(text.split(' ').map(String::from)), true)
        };
        assert!(
            of("-O2 --reclaim-runtime-bds --reclaim-runtime-bds=false --packet-sw-objFifos-x")
                .is_default()
        );
        let options =
            of("--alloc-scheme basic-sequential -packet-sw-objFifos --default-stack-size=4096");
        assert!(options.has_sequential_addresses && options.has_packet_fifos);
        assert_eq!(options.stack_size, Some(4096));
    }
}
