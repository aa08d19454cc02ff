//! Hangs that look like too little data, but come from how the data is cut up.

use super::cause::Cause;
use super::trail::Trail;
use crate::arch::{Descriptor, Flow};
use crate::check::run::state::State;
use crate::diagnostic::{Code, Diagnostic};
use crate::machine::{Actor, DmaId, Wait};

impl State<'_> {
    /// A channel feeds a packet flow with no header, and leaves no word of its data for one.
    pub(super) fn missing_header(&self, trail: &Trail) -> Option<Cause> {
        trail.steps.iter().rev().find_map(|&(actor, wait)| {
            let Actor::Dma(id) = actor else { return None };
            let flow = match wait {
                Wait::Route(_) => self.flow_from(id)?,
                _ => self.miscounted_header(id)?,
            };
            let packet = flow.packet_id.filter(|_| self.latest(id).is_some_and(|it| it.packet.is_none()))?;
            let mut cause = self.at(
                Code::MissingHeader,
                format!("{} sends into a packet flow with no header", self.dma_name(id)),
                actor,
                "the first word of the data is taken for the header".into(),
                format!("give the transfer a packet, such as `<pkt_type = 0, pkt_id = {packet}>`, or use `aie.flow`"),
            );
            cause.report = cause.report.label(self.model.place(flow.span), "this carries packets");
            Some(cause)
        })
    }

    /// Points at a header that makes a count of words go wrong, if there is one.
    pub(in crate::check::run) fn with_miscounted_header(&self, report: Diagnostic) -> Diagnostic {
        let found = (self.machine.dma_ids()).find_map(|id| Some((id, self.miscounted_header(id)?)));
        let Some((id, flow)) = found else {
            return report;
        };
        let name = self.dma_name(id);
        let label = match flow.keeps_header {
            true => {
                format!("this delivers the packet header of {name} too, as a word before the data")
            }
            false => {
                format!("{name} sends no packet header, so this drops the first word of the data")
            }
        };
        report.label(self.model.place(flow.span), label)
    }

    /// The flow from a channel, if a header makes it deliver a word more or less than was sent, and
    /// the receiver does not allow for that.
    fn miscounted_header(&self, id: DmaId) -> Option<&Flow> {
        let (flow, sent) = (self.flow_from(id)?, self.latest(id)?);
        let streams = &self.machine.streams;
        let Actor::Dma(receiver) = streams
            .sinks
            .iter()
            .find(|it| it.port == flow.destination)?
            .reader?
        else {
            return None;
        };
        let (words, wanted) = (sent.pattern.words, self.latest(receiver)?.pattern.words);
        let arriving =
            (words + u64::from(sent.packet.is_some())).saturating_sub((!flow.keeps_header).into());
        let fits =
            arriving.is_multiple_of(wanted) || arriving > 1 && wanted.is_multiple_of(arriving);
        (self.machine.dmas[id].moved_words > 0 && arriving != words && !fits).then_some(flow)
    }

    fn flow_from(&self, id: DmaId) -> Option<&Flow> {
        let dma = &self.machine.dmas[id];
        dma.source?;
        self.layout
            .flows
            .iter()
            .find(|it| it.source == dma.channel.port())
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
