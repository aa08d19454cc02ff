//! What a run does to the host's memory: one analysis, for sequences and for control code.
//!
//! It assumes nothing of the array before the run, so a descriptor that the run has not set is
//! unknown. A task counts as running from when it is queued until a wait takes its token or a
//! later one of its channel, and until then it may use whatever its descriptors are changed to.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{DmaDirection, Pattern, UpdateFunction, WORD_BYTES, descriptor_chain, firmware_sum};
use crate::arch::Direction;
use crate::diagnostic::Span;

/// A descriptor of a shim. Callers number the shims as they like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ShimDescriptor {
    pub shim: u32,
    pub number: u16,
}

/// A DMA channel of a shim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ShimChannel {
    pub shim: u32,
    pub way: DmaDirection,
    pub number: u32,
}

/// State of a shim that lasts from one run to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ShimResource {
    Descriptor(ShimDescriptor),
    Channel(ShimChannel),
}

/// What a descriptor tells a DMA to do.
#[derive(Clone, Debug)]
pub(crate) struct HostAccess {
    /// `None` for a fixed address.
    pub buffer: Option<usize>,
    /// In bytes.
    pub offset: u64,
    pub pattern: Pattern,
    pub next: Option<u16>,
    pub span: Span,
}

/// What a run does to one buffer.
#[derive(Clone, Debug, Default)]
pub(crate) struct BufferUse {
    read: bool,
    written: bool,
    /// One past the last byte that is touched.
    pub extent: u64,
    /// The transfer that reaches furthest.
    pub furthest: Span,
    /// The descriptors that point into it, and the channels that write it.
    pub resources: BTreeSet<ShimResource>,
}

impl BufferUse {
    pub fn direction(&self) -> Direction {
        Direction::of(self.read, self.written)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Footprint {
    /// By index, up to the highest that the run names.
    pub buffers: Vec<BufferUse>,
    /// The first reason why the run may touch more than `buffers` says.
    pub unbounded: Option<String>,
    /// The descriptors of outputs that are never awaited, and the channels that are left with a
    /// token. A buffer that uses one of them, in this run or a later one, may be written at any time.
    pub unfinished: BTreeSet<ShimResource>,
    /// The transfers that may reach further than `buffers` says, as the scratchpad decides.
    pub varying: Vec<VaryingTransfer>,
}

impl Footprint {
    /// Leaves out a buffer that is not the caller's.
    pub fn forget(&mut self, buffer: usize) {
        if buffer + 1 == self.buffers.len() {
            self.buffers.pop();
        } else if let Some(used) = self.buffers.get_mut(buffer) {
            *used = BufferUse::default();
        }
    }
}

/// A transfer whose address or length the firmware adds to, from the scratchpad.
#[derive(Clone, Debug)]
pub(crate) struct VaryingTransfer {
    pub buffer: usize,
    /// In bytes.
    pub offset: u64,
    pub pattern: Pattern,
    pub updates: Vec<Update>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Update {
    /// If not, it is of the address.
    pub is_of_length: bool,
    /// The index of the scratchpad's word.
    pub word: u8,
    pub function: UpdateFunction,
    pub operand: u32,
}

impl VaryingTransfer {
    /// One past the last byte that it touches, for these words of the scratchpad. `None` if an amount
    /// is negative or has more than 32 bits, since it is not known how the firmware widens those.
    pub fn extent(&self, scratchpad: impl Fn(u8) -> Option<u32>) -> Option<u64> {
        let (mut offset, mut words) = (self.offset, u32::try_from(self.pattern.words).ok()?);
        for update in &self.updates {
            let word = scratchpad(update.word).filter(|&it| it.cast_signed() >= 0)?;
            let amount = u32::try_from(update.function.apply(word, update.operand)).ok()?;
            match update.is_of_length {
                true => words = firmware_sum(words.into(), amount.into()).try_into().ok()?,
                // A sum that wraps must not lower the bound.
                false => offset = firmware_sum(offset, amount.into()).max(offset),
            }
        }
        let mut pattern = self.pattern.clone();
        pattern.words = words.into();
        let bytes = pattern.reach(u64::MAX).saturating_mul(WORD_BYTES as u64);
        Some(if words == 0 {
            0
        } else {
            bytes.saturating_add(offset)
        })
    }
}

#[derive(Debug, Default)]
struct DescriptorState {
    /// `None` while it is unknown.
    access: Option<HostAccess>,
    /// How often it may have run since its iteration counter was set.
    executions: u64,
    /// The executions that running tasks may still make of it.
    reads: u64,
    writes: u64,
}

impl DescriptorState {
    fn running(&mut self, way: DmaDirection) -> &mut u64 {
        match way {
            DmaDirection::Mm2s => &mut self.reads,
            DmaDirection::S2mm => &mut self.writes,
        }
    }
}

#[derive(Debug)]
struct Task {
    chain: Vec<ShimDescriptor>,
    executions: u64,
    issues_token: bool,
}

/// Follows what a run tells the shims, in order. Its methods fail with the reason why the run's
/// transfers cannot be bounded, and it can go on after that.
#[derive(Debug, Default)]
pub(crate) struct FootprintTracker {
    buffers: Vec<BufferUse>,
    /// The buffers that an input's descriptor was pointed at before it was known to be done.
    may_be_read: BTreeSet<usize>,
    descriptors: BTreeMap<ShimDescriptor, DescriptorState>,
    running: BTreeMap<ShimChannel, VecDeque<Task>>,
    /// How many of each channel's running tasks issue a token.
    tokens: BTreeMap<ShimChannel, usize>,
}

/// Why transfers cannot be bounded, as the rest of a sentence about a step of the run.
pub(crate) type Unbounded = &'static str;

const UNKNOWN: Unbounded =
    "uses a descriptor that it has not set in full, and which holds what an earlier run left";
const FIXED_ADDRESS: Unbounded = "has a transfer at a fixed address, in none of its buffers";

impl FootprintTracker {
    /// Gives a descriptor new contents, which are unknown if `None`.
    pub fn describe(
        &mut self,
        id: ShimDescriptor,
        access: Option<HostAccess>,
        resets_iteration: bool,
    ) -> Result<(), Unbounded> {
        if let Some(buffer) = access.as_ref().and_then(|it| it.buffer) {
            let resources = &mut self.buffer(buffer).resources;
            resources.insert(ShimResource::Descriptor(id));
        }
        let state = self.descriptors.entry(id).or_default();
        state.access = access;
        if resets_iteration {
            state.executions = state.writes;
        }
        // Hardly any sequence awaits its inputs, so their descriptors are often rewritten word by
        // word while they count as running. They are checked when the task ends.
        let _ = self.follow_change(id, DmaDirection::Mm2s);
        self.follow_change(id, DmaDirection::S2mm)
    }

    /// Queues a task.
    pub fn push(
        &mut self,
        channel: ShimChannel,
        first: u16,
        executions: u64,
        issues_token: bool,
    ) -> Result<(), Unbounded> {
        let (chain, is_endless) = self.chain(channel.shim, first);
        let mut outcome = Ok(());
        for &id in &chain {
            let state = self.descriptors.entry(id).or_default();
            let added = if is_endless { u64::MAX } else { executions };
            state.executions = state.executions.saturating_add(added);
            *state.running(channel.way) = state.running(channel.way).saturating_add(added);
            match self.measure(id) {
                Ok(None) => {}
                Ok(Some(buffer)) if channel.way == DmaDirection::Mm2s => {
                    self.buffers[buffer].read = true
                }
                Ok(Some(buffer)) => {
                    let used = &mut self.buffers[buffer];
                    used.written = true;
                    used.resources.insert(ShimResource::Channel(channel));
                }
                Err(why) => outcome = outcome.and(Err(why)),
            }
        }
        *self.tokens.entry(channel).or_default() += usize::from(issues_token);
        self.running.entry(channel).or_default().push_back(Task {
            chain,
            executions,
            issues_token,
        });
        outcome
    }

    /// Takes a token, which ends the channel's tasks up to the first that issues one.
    pub fn wait(&mut self, channel: ShimChannel) -> Result<(), Unbounded> {
        let Some(tokens @ 1..) = self.tokens.get_mut(&channel) else {
            return Ok(());
        };
        *tokens -= 1;
        let mut outcome = Ok(());
        while let Some(task) = self.running.get_mut(&channel).and_then(VecDeque::pop_front) {
            for id in task.chain {
                outcome = outcome.and(self.measure(id).map(drop));
                let state = self.descriptors.entry(id).or_default();
                *state.running(channel.way) =
                    state.running(channel.way).saturating_sub(task.executions);
            }
            if task.issues_token {
                break;
            }
        }
        outcome
    }

    /// The channels on which a token is still to be taken.
    pub fn channels_with_tokens(&self) -> impl Iterator<Item = ShimChannel> {
        let with_tokens = self.tokens.iter().filter(|(_, tokens)| **tokens > 0);
        with_tokens.map(|(&channel, _)| channel)
    }

    /// The descriptors that a task runs, and whether they lead back into themselves.
    pub fn chain(&self, shim: u32, first: u16) -> (Vec<ShimDescriptor>, bool) {
        let id = |number| ShimDescriptor { shim, number };
        descriptor_chain(id(first), |it| {
            self.descriptors.get(&it)?.access.as_ref()?.next.map(id)
        })
    }

    /// `unbounded` is the first failure of the other methods, as the caller words it.
    pub fn finish(mut self, mut unbounded: Option<String>) -> Footprint {
        let outputs = self
            .channels_with_tokens()
            .filter(|it| it.way == DmaDirection::S2mm);
        let mut unfinished: BTreeSet<_> = outputs.map(ShimResource::Channel).collect();
        let running = self
            .descriptors
            .iter()
            .filter(|it| it.1.reads | it.1.writes != 0);
        for (id, writes) in running.map(|(&id, it)| (id, it.writes)).collect::<Vec<_>>() {
            if let Err(why) = self.measure(id) {
                unbounded.get_or_insert_with(|| format!("at its end, the run {why}"));
            }
            unfinished.extend((writes > 0).then_some(ShimResource::Descriptor(id)));
        }
        for (index, used) in self.buffers.iter_mut().enumerate() {
            // The next run sets the descriptors again, under the tasks that this one left.
            used.written |= used.extent > 0 && !used.resources.is_disjoint(&unfinished);
            used.read |= !used.written && self.may_be_read.contains(&index);
        }
        Footprint {
            buffers: self.buffers,
            unbounded,
            unfinished,
            varying: Vec::new(),
        }
    }

    /// Accounts for the running tasks that may read a descriptor after it has changed.
    fn follow_change(
        &mut self,
        changed: ShimDescriptor,
        way: DmaDirection,
    ) -> Result<(), Unbounded> {
        let executions = *self.descriptors.entry(changed).or_default().running(way);
        if executions == 0 {
            return Ok(());
        }
        let (chain, is_endless) = self.chain(changed.shim, changed.number);
        let executions = if is_endless { u64::MAX } else { executions };
        for id in chain {
            let state = self.descriptors.entry(id).or_default();
            // No task lists a descriptor that joins its chain now, so no wait ends that one's use.
            *state.running(way) = executions.max(*state.running(way));
            if way == DmaDirection::S2mm {
                state.executions = state.executions.max(executions);
            }
            match self.measure(id)? {
                Some(buffer) if way == DmaDirection::Mm2s => _ = self.may_be_read.insert(buffer),
                Some(buffer) => self.buffers[buffer].written = true,
                None => {}
            }
        }
        Ok(())
    }

    /// Extends a buffer to what the descriptor reaches, and returns it unless that is nothing.
    fn measure(&mut self, id: ShimDescriptor) -> Result<Option<usize>, Unbounded> {
        let state = self.descriptors.get(&id).ok_or(UNKNOWN)?;
        let access = state.access.as_ref().ok_or(UNKNOWN)?;
        let words = access.pattern.reach(state.executions);
        if words == 0 {
            return Ok(None);
        }
        let buffer = access.buffer.ok_or(FIXED_ADDRESS)?;
        let end = (words.saturating_mul(WORD_BYTES as u64)).saturating_add(access.offset);
        let used = &mut self.buffers[buffer];
        if end > used.extent {
            (used.extent, used.furthest) = (end, access.span);
        }
        Ok(Some(buffer))
    }

    /// Lists the buffers up to this one, if they are not yet.
    pub fn buffer(&mut self, index: usize) -> &mut BufferUse {
        if index >= self.buffers.len() {
            self.buffers.resize(index + 1, BufferUse::default());
        }
        &mut self.buffers[index]
    }
}
