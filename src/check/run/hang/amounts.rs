//! Hangs that look like too little data, but come from how the data is cut up.

use super::cause::Cause;
use super::trail::Trail;
use crate::arch::Descriptor;
use crate::check::run::state::State;
use crate::diagnostic::Code;
use crate::machine::{Actor, DmaId, Wait};

impl State<'_> {
    /// A channel feeds a packet flow with no header, and leaves no word of its data for one.
    pub(super) fn missing_header(&self, trail: &Trail) -> Option<Cause> {
        trail.steps.iter().rev().find_map(|&(actor, wait)| {
            let Actor::Dma(id) = actor else { return None };
            let (sent, port) = (self.latest(id)?, self.machine.dmas[id].channel.port());
            self.machine.dmas[id].source.filter(|_| sent.packet.is_none())?;
            let flow = (self.layout.flows.iter()).find(|it| it.source == port)?;
            let packet = flow.packet_id?;
            let mut readers = self.machine.dma_ids().filter(|&it| {
                self.machine.dmas[it].sink.is_some() && self.machine.dmas[it].channel.port() == flow.destination
            });
            let wanted = self.latest(readers.next()?)?.pattern.words;
            let arriving = sent.pattern.words.saturating_sub((!flow.keeps_header).into());
            let fits = arriving.is_multiple_of(wanted) || arriving > 1 && wanted.is_multiple_of(arriving);
            let has_sent = self.machine.dmas[id].moved_words > 0;
            (has_sent && !fits || matches!(wait, Wait::Route(_))).then(|| {
                let mut cause = self.at(
                    Code::MissingHeader,
                    format!("{} sends into a packet flow with no header", self.dma_name(id)),
                    actor,
                    "the first word of the data is taken for the header".into(),
                    format!("give the transfer a packet, such as `<pkt_type = 0, pkt_id = {packet}>`, or use `aie.flow`"),
                );
                cause.report = cause.report.label(self.model.place(flow.span), "this carries packets");
                cause
            })
        })
    }

    /// The sequence's transfers at one end of the trail stop within an object.
    pub(super) fn part_of_an_object(&self, trail: &Trail) -> Option<Cause> {
        let cause = |id: DmaId, verb: &str, total: u64, object: u64, label: &str| {
            let message = format!(
                "the sequence {verb} {} on {}, which is not a whole number of objects",
                self.amount(id, total),
                self.dma_name(id)
            );
            let help = format!(
                "make it a multiple of {}, or change the objects' size",
                self.amount(id, object)
            );
            self.at(
                Code::UnbalancedCounts,
                message,
                Actor::Dma(id),
                label.into(),
                help,
            )
        };
        if let [
            ..,
            (Actor::Dma(receiver), Wait::Data(_)),
            (Actor::Dma(id), _),
        ] = trail.steps[..]
            && self.is_on_shim(id)
            && !self.is_on_shim(receiver)
            && let Some(transfer) = &self.machine.dmas[receiver].transfer
            && let (total, object) = (
                self.machine.dmas[id].moved_words,
                transfer.prepared.pattern.words,
            )
            && transfer.done_words > 0
            && transfer.done_words == total % object
        {
            return Some(cause(
                id,
                "sends",
                total,
                object,
                "an object is passed on only once it is full",
            ));
        }
        if let [
            _,
            (Actor::Dma(id), Wait::Data(_)),
            (Actor::Dma(sender), _),
            ..,
        ] = trail.steps[..]
            && self.is_on_shim(id)
            && self
                .layout
                .fifo_on(self.machine.dmas[sender].channel)
                .is_some()
            && let Some(object) = self.latest(sender).map(|it| it.pattern.words)
            && let missing = self.machine.dmas[id].words_to_token(&self.machine.table)
            && missing < object
        {
            let total = self.machine.dmas[id].moved_words + missing;
            return Some(cause(
                id,
                "waits for",
                total,
                object,
                "this ends within an object that is never made",
            ));
        }
        None
    }

    /// The descriptor that a channel is at, or else its last.
    fn latest(&self, id: DmaId) -> Option<&Descriptor> {
        let dma = &self.machine.dmas[id];
        let last = || Some(&*dma.last.as_ref()?.descriptor);
        dma.running(&self.machine.table).or_else(last)
    }
}
