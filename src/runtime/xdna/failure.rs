//! The error for a command that did not complete.

use super::command::Health;
use super::node::Node;
use super::protocol::State;
use super::uapi;
use crate::diagnostic::{Error, ErrorKind};
use crate::runtime::backend::Failure;

pub(super) fn describe(node: &Node, step: usize, state: State, health: Option<Health>) -> Failure {
    let hung =
        state == State::TIMEOUT || (state == State::NEW && node.version.may_leave_hangs_new());
    let message = match state {
        _ if hung => "the run hung, and the driver reset its context",
        State::ABORT => "the driver aborted the run",
        State::NEW => "the driver dropped the run without starting it",
        State::NO_RESPONSE => "the NPU's firmware did not answer",
        _ => "the run failed on the NPU",
    };
    let kind = match hung {
        true => ErrorKind::Timeout,
        false => ErrorKind::Run,
    };
    let mut error = Error::new(kind, message).note(format!("the command's state is {state}"));
    if let Some(health) = health {
        error = error.note(describe_health(health));
    }
    if let Some(fault) = node.last_fault().ok().filter(|fault| fault.err_code != 0) {
        error = error.note(describe_fault(fault));
    }
    let error = match state {
        _ if hung => error.help(format!(
            "a correct run is ended too if it is slow: {}",
            node.version.time_limit()
        )),
        State::ABORT => {
            error.help("that follows a hang in the same context, or a suspend: run it again")
        }
        _ => error.help("`sudo dmesg | grep amdxdna` may say why"),
    };
    let instruction = health.map(|it| it.instruction).filter(|&it| it != u32::MAX);
    Failure {
        step,
        error,
        hung,
        instruction: instruction.map(|it| it as usize),
    }
}

fn describe_health(health: Health) -> String {
    let (instruction, pc) = (health.instruction as i32, health.context_pc);
    let place = format!("the firmware reports instruction {instruction}, context pc {pc:#x}");
    match health.fault {
        0 => format!("{place}, and no fatal error"),
        fault => format!(
            "{place}, and fatal error {fault:#x} (exception {:#x} at {:#x}, module {:#x})",
            health.exception, health.exception_pc, health.module
        ),
    }
}

fn describe_fault(fault: uapi::Fault) -> String {
    const KINDS: [&str; 10] = [
        "saturation",
        "floating-point",
        "stream",
        "access",
        "bus",
        "instruction",
        "ECC",
        "lock",
        "DMA",
        "parity",
    ];
    const MODULES: [&str; 5] = ["core", "memory", "shim", "NoC", "PL"];
    let name = |names: &[&'static str], number: u64| {
        let index = (number as usize).wrapping_sub(3);
        names.get(index).copied().unwrap_or("unknown")
    };
    let kind = name(&KINDS, fault.err_code & 0xffff);
    let module = name(&MODULES, fault.err_code >> 32 & 0xff);
    let [column, row, ..] = fault.ex_err_code.to_le_bytes();
    format!(
        "the array's last fault, perhaps another run's: {kind} error in the {module} module of tile ({column}, {row})"
    )
}
