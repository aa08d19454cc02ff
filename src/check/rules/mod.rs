//! What aiecc refuses although it can be read, and would run on the simulator.
//!
//! Only rules that every known release has are here. An unplaced tile gets the benefit of the doubt.

mod fifos;
mod numbers;
mod reach;
mod routes;
mod tiles;

use crate::design::{Layout, Model, Outline};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::machine::Actions;

/// The first breach of each rule, since a design repeats its columns, and its mistakes with them.
pub(super) fn findings(
    outline: &Outline,
    model: &Model,
    layout: &Layout,
    actions: &Actions,
) -> Vec<Diagnostic> {
    let rules = Rules {
        outline,
        model,
        layout,
        actions,
    };
    let all = [
        Rules::cores_reach,
        Rules::channels_reach,
        Rules::tiles_suffice,
        Rules::resets,
        Rules::fifo_attributes,
        Rules::links,
        Rules::ports_exist,
        Rules::circuits_own_their_ports,
        Rules::circuits_fit,
        Rules::lock_numbers,
        Rules::descriptor_numbers,
        Rules::packet_fields,
        Rules::addresses,
        Rules::transfers_move_data,
        Rules::task_lengths,
        Rules::padding_is_sent,
    ];
    all.iter().filter_map(|rule| rule(&rules)).collect()
}

struct Rules<'a> {
    outline: &'a Outline,
    model: &'a Model,
    layout: &'a Layout,
    /// Empty if the sequence cannot be evaluated.
    actions: &'a Actions,
}

impl Rules<'_> {
    fn invalid(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        let finding = Diagnostic::error(message).coded(Code::InvalidDesign);
        finding.label(self.model.place(span), "")
    }
}
