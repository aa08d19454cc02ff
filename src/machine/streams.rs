//! Streams: which ports are joined, and the words that are on their way.

use std::collections::{HashMap, VecDeque};
use std::hash::{Hash, Hasher};

use super::scheduler::{Actor, Attempt, Scheduler, SinkId, SourceId, Wait};
use crate::arch::{Bundle, Flow, Packet, Port};

/// What a stream is taken to hold when nothing else lets a run go on. One path from a core to a shim
/// was measured at 48 words, and a longer one holds more.
pub(crate) const SLACK_WORDS: usize = 128;
/// A core reads word by word, and a control port packet by packet, so their streams must hold some.
const CORE_PORT_WORDS: usize = 8;

#[derive(Debug)]
pub(crate) struct Source {
    pub port: Port,
    pub writer: Option<Actor>,
    routes: Vec<Route>,
    /// The route of what it is sending. A circuit is always open.
    open: Option<usize>,
}

#[derive(Debug)]
struct Route {
    packet_id: Option<u8>,
    sinks: Vec<SinkId>,
    readers: Vec<Actor>,
    /// Those that are given the header too.
    keep_header: Vec<SinkId>,
}

#[derive(Debug)]
pub(crate) struct Sink {
    pub port: Port,
    pub reader: Option<Actor>,
    pub sources: Vec<SourceId>,
    /// Words that came before the reader was ready.
    pub inbox: VecDeque<u32>,
    /// Whose packet is arriving.
    pub owner: Option<SourceId>,
}

#[derive(Debug, Default)]
pub(crate) struct Streams {
    pub sources: Vec<Source>,
    pub sinks: Vec<Sink>,
    source_ids: HashMap<Port, SourceId>,
    sink_ids: HashMap<Port, SinkId>,
    /// Whether streams hold [`SLACK_WORDS`].
    pub has_slack: bool,
}

/// The values of the words are left out, since a run without data never looks at them.
impl Hash for Streams {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.has_slack.hash(state);
        self.sources.iter().for_each(|it| it.open.hash(state));
        (self.sinks.iter()).for_each(|it| (it.inbox.len(), it.owner).hash(state));
    }
}

impl Streams {
    pub fn new(flows: &[Flow]) -> Self {
        let mut streams = Self::default();
        flows.iter().for_each(|flow| streams.join(flow));
        streams
    }

    fn join(&mut self, flow: &Flow) {
        let source = *self.source_ids.entry(flow.source).or_insert_with(|| {
            let source = Source {
                port: flow.source,
                writer: None,
                routes: Vec::new(),
                open: flow.packet_id.is_none().then_some(0),
            };
            SourceId::push(&mut self.sources, source)
        });
        let sink = *self.sink_ids.entry(flow.destination).or_insert_with(|| {
            let sink = Sink {
                port: flow.destination,
                reader: None,
                sources: Vec::new(),
                inbox: VecDeque::new(),
                owner: None,
            };
            SinkId::push(&mut self.sinks, sink)
        });
        self.sinks[sink].sources.push(source);

        let routes = &mut self.sources[source].routes;
        let known = routes.iter().position(|it| it.packet_id == flow.packet_id);
        let route = match known {
            Some(index) => &mut routes[index],
            None => routes.push_mut(Route {
                packet_id: flow.packet_id,
                sinks: Vec::new(),
                readers: Vec::new(),
                keep_header: Vec::new(),
            }),
        };
        if !route.sinks.contains(&sink) {
            route.sinks.push(sink);
            (route.keep_header)
                .extend((flow.keeps_header || flow.packet_id.is_none()).then_some(sink));
        }
    }

    /// Makes `writer` the one who sends from a port, if any flow starts there.
    pub fn attach_writer(&mut self, port: Port, writer: Actor) -> Option<SourceId> {
        let source = *self.source_ids.get(&port)?;
        self.sources[source].writer = Some(writer);
        Some(source)
    }

    pub fn attach_reader(&mut self, port: Port, reader: Actor) -> Option<SinkId> {
        let sink = *self.sink_ids.get(&port)?;
        self.sinks[sink].reader = Some(reader);
        let routes = self.sources.iter_mut().flat_map(|it| &mut it.routes);
        routes
            .filter(|it| it.sinks.contains(&sink))
            .for_each(|it| it.readers.push(reader));
        Some(sink)
    }

    /// Drops the words that are on their way.
    pub fn clear(&mut self) {
        self.sinks.iter_mut().for_each(|it| it.inbox.clear());
    }

    /// Whether the next word from this source is a header, which chooses its route.
    #[inline]
    pub fn expects_header(&self, source: SourceId) -> bool {
        self.sources[source].open.is_none()
    }

    /// The header that the source's packets must have, if there is no choice.
    pub fn only_header(&self, source: SourceId) -> Option<u32> {
        match self.sources[source].routes[..] {
            [Route { packet_id, .. }] => packet_id.map(u32::from),
            _ => None,
        }
    }

    /// Starts a packet, whose receivers take from no other source until it [ends](Self::end_packet).
    pub fn send_header(
        &mut self,
        source: SourceId,
        header: u32,
        scheduler: &mut Scheduler,
    ) -> Attempt {
        let id = Some(Packet::of_header(header).id);
        let routes = &self.sources[source].routes;
        let chosen = routes
            .iter()
            .position(|it| it.packet_id.is_none() || it.packet_id == id);
        let route = &routes[chosen.ok_or(Wait::Route(id))?];
        for &sink in &route.sinks {
            match self.sinks[sink].owner {
                Some(owner) if owner != source => return Err(Wait::Packet(owner)),
                _ if self.sinks[sink].inbox.len() > self.capacity(sink) => {
                    return Err(Wait::Room(sink));
                }
                _ => {}
            }
        }
        for &id in &route.sinks {
            let sink = &mut self.sinks[id];
            sink.owner = Some(source);
            if route.keep_header.contains(&id) {
                sink.inbox.push_back(header);
                sink.reader.into_iter().for_each(|it| scheduler.wake(it));
            }
        }
        self.sources[source].open = chosen;
        Ok(())
    }

    #[inline]
    pub fn end_packet(&mut self, id: SourceId, scheduler: &mut Scheduler) {
        let source = &mut self.sources[id];
        let Some(route) = source
            .open
            .filter(|&it| source.routes[it].packet_id.is_some())
        else {
            return;
        };
        source.open = None;
        for index in 0..source.routes[route].sinks.len() {
            let sink = self.sources[id].routes[route].sinks[index];
            self.sinks[sink].owner = None;
            self.wake_writers(sink, scheduler);
        }
    }

    /// Where the source's words go at present.
    #[inline]
    pub fn receivers(&self, source: SourceId) -> &[SinkId] {
        let source = &self.sources[source];
        source.open.map_or(&[], |route| &source.routes[route].sinks)
    }

    /// Who reads them there.
    #[inline]
    pub fn readers(&self, source: SourceId) -> &[Actor] {
        let source = &self.sources[source];
        source.open.map_or(&[], |it| &source.routes[it].readers)
    }

    /// How many more words can wait for a reader that is not ready.
    #[inline]
    pub fn spare_words(&self, sink: SinkId) -> u64 {
        self.capacity(sink)
            .saturating_sub(self.sinks[sink].inbox.len()) as u64
    }

    #[inline]
    fn capacity(&self, sink: SinkId) -> usize {
        match self.sinks[sink].port.bundle {
            _ if self.has_slack => SLACK_WORDS,
            Bundle::Core | Bundle::Control => CORE_PORT_WORDS,
            _ => 0,
        }
    }

    /// Leaves words for a reader, whether or not there is room.
    pub fn post(
        &mut self,
        sink: SinkId,
        words: impl IntoIterator<Item = u32>,
        scheduler: &mut Scheduler,
    ) {
        let sink = &mut self.sinks[sink];
        sink.inbox.extend(words);
        sink.reader.into_iter().for_each(|it| scheduler.wake(it));
    }

    #[inline(always)]
    pub fn wake_writers(&self, sink: SinkId, scheduler: &mut Scheduler) {
        let sources = self.sinks[sink].sources.iter();
        let writers = sources.filter_map(|&it| self.sources[it].writer);
        writers.for_each(|it| scheduler.wake(it));
    }

    /// Whether only traces lead here.
    pub fn is_traced(&self, sink: SinkId) -> bool {
        let mut sources = self.sinks[sink].sources.iter();
        sources.all(|&it| self.sources[it].port.bundle == Bundle::Trace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::TileId;

    #[test]
    fn packets_that_merge_take_turns() {
        let port = |tile| Port {
            tile: TileId(tile),
            bundle: Bundle::Core,
            index: 0,
        };
        let flow = |id: u8| Flow {
            source: port(id.into()),
            destination: port(0),
            packet_id: Some(id),
            keeps_header: id == 2,
            span: Default::default(),
        };
        let (mut streams, scheduler) =
            (Streams::new(&[flow(1), flow(2)]), &mut Scheduler::new(None));
        let [one, two] = [1, 2].map(|it| {
            streams
                .attach_writer(port(it), Actor::Core(it as usize))
                .unwrap()
        });
        let sink = streams.attach_reader(port(0), Actor::Core(0)).unwrap();
        assert_eq!(
            streams.send_header(one, 2, scheduler),
            Err(Wait::Route(Some(2)))
        );
        assert_eq!(streams.send_header(one, 1, scheduler), Ok(()));
        assert_eq!(streams.readers(one), [Actor::Core(0)]);
        assert_eq!(
            streams.send_header(two, 2, scheduler),
            Err(Wait::Packet(one))
        );
        streams.end_packet(one, scheduler);
        assert_eq!(streams.send_header(two, 2, scheduler), Ok(()));
        assert_eq!(streams.sinks[sink].inbox, [2]);
    }
}
