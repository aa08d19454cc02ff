//! Routes between named endpoints. aiecc chooses their channels and packet ids, and so do we.

use std::collections::HashSet;

use super::Reader;
use super::syntax::{self, PacketHeader};
use crate::arch::{Bundle, Channel, DmaDirection, Packet, Port, TileId};
use crate::design::Allocation;
use crate::design::scope::Item;
use crate::diagnostic::{Result, Span};
use crate::machine::FifoId;
use crate::mlir::{Bracket, Cursor, Operation};

#[derive(Debug, Default)]
pub(super) struct Routes {
    endpoints: Vec<RouteEndpoint>,
    routes: Vec<Route>,
    /// The FIFOs that are packet-switched. They draw their ids from the same 32.
    pub packet_fifos: Vec<(FifoId, PacketHeader)>,
}

#[derive(Debug)]
struct RouteEndpoint {
    name: String,
    tile: TileId,
    bundle: Bundle,
    /// `None` until it has been chosen.
    index: Option<u8>,
    /// The header that the sequence's transfers get.
    packet: Option<Packet>,
    span: Span,
}

#[derive(Debug)]
struct Route {
    /// Indices into the endpoints.
    sources: Vec<usize>,
    destinations: Vec<usize>,
    /// `None` for a circuit.
    header: Option<PacketHeader>,
    keeps_header: Option<bool>,
    span: Span,
}

impl<'t> Reader<'t> {
    /// `aie.route_endpoint @name(%tile) DMA {channelIndex = 1}`
    pub(super) fn route_endpoint(&mut self, operation: &Operation<'t>) -> Result<()> {
        let (mut operands, attributes) = (operation.operands.clone(), operation.attributes());
        let endpoint = RouteEndpoint {
            name: operands.symbol()?,
            tile: self.scope.tile(&mut operands.parentheses()?)?,
            bundle: operands.choice(&[("DMA", Bundle::Dma), ("Core", Bundle::Core)])?,
            index: attributes.number("channelIndex")?,
            packet: attributes.read("packet", syntax::packet)?,
            span: operation.span,
        };
        self.declare(operation, Item::RouteEndpoint(self.routes.endpoints.len()));
        self.routes.endpoints.push(endpoint);
        Ok(())
    }

    /// `aie.route from @source to [@a, @b] {packet}`, where the source may be a list too.
    pub(super) fn route(&mut self, operation: &Operation<'t>) -> Result<()> {
        let (mut operands, attributes) = (operation.operands.clone(), operation.attributes());
        let endpoint = |cursor: &mut Cursor<'t>| {
            (self.scope).find(cursor, "a route's endpoint", |item| match *item {
                Item::RouteEndpoint(index) => Some(index),
                _ => None,
            })
        };
        let mut ends = |keyword| {
            operands.expect(keyword)?;
            match operands.optional_group(Bracket::Square) {
                Some(list) => list.list(endpoint),
                None => Ok(vec![endpoint(&mut operands)?]),
            }
        };
        let route = Route {
            sources: ends("from")?,
            destinations: ends("to")?,
            header: syntax::packet_header(&attributes)?,
            keeps_header: attributes.boolean("keep_pkt_header"),
            span: operation.span,
        };
        if route.keeps_header == Some(true) && route.header.is_some_and(|it| it.id.is_none()) {
            let what = "keeping the header of packets whose id aiecc has yet to choose";
            return Err((self.model.unsupported(route.span, what)).help("give the route an id"));
        }
        self.routes.routes.push(route);
        Ok(())
    }

    /// Turns the routes into flows, and each DMA endpoint into a name for its channel.
    pub(super) fn connect_routes(&mut self) -> Result<()> {
        let Routes {
            mut endpoints,
            routes,
            packet_fifos,
        } = std::mem::take(&mut self.routes);

        let headers = routes.iter().filter_map(|it| it.header);
        let pinned = headers.chain(packet_fifos.iter().map(|it| it.1));
        let mut ids: HashSet<_> = pinned.filter_map(|it| it.id).collect();
        ids.extend(self.model.flows.iter().filter_map(|it| it.packet_id));
        for (fifo, header) in packet_fifos {
            let span = self.model.fifos[fifo].span;
            self.model.fifos[fifo].packet = Some(self.choose_packet(header, &mut ids, span)?);
        }

        let directions = self.choose_channels(&mut endpoints, &routes)?;
        for route in &routes {
            let header = route.header;
            let packet = header.map(|it| self.choose_packet(it, &mut ids, route.span));
            let packet = packet.transpose()?;
            for &source in &route.sources {
                // Where routes share a source, each transfer must give its own header.
                let sourced = routes.iter().filter(|it| it.sources.contains(&source));
                if sourced.count() == 1 {
                    endpoints[source].packet = packet.or(endpoints[source].packet);
                }
                for &destination in &route.destinations {
                    let [from, to] = [source, destination].map(|it| endpoints[it].port());
                    self.add_flow(
                        from,
                        to,
                        packet.map(|it| it.id),
                        route.keeps_header,
                        route.span,
                    );
                }
            }
        }

        for (endpoint, direction) in endpoints.into_iter().zip(directions) {
            if let Some(channel) = direction.and_then(|it| endpoint.channel(it)) {
                let (name, item) = (endpoint.name, Item::Allocation(channel, endpoint.packet));
                self.scope.symbols.insert(name.clone(), item);
                self.model.allocations.push(Allocation { name, channel });
            }
        }
        Ok(())
    }

    fn choose_packet(
        &self,
        PacketHeader { id, kind }: PacketHeader,
        taken: &mut HashSet<u8>,
        span: Span,
    ) -> Result<Packet> {
        let id = id.or_else(|| (0..Packet::IDS).find(|&id| taken.insert(id)));
        let what = format_args!("more than {} packet ids", Packet::IDS);
        let id = id.ok_or_else(|| self.model.unsupported(span, what))?;
        Ok(Packet { id, kind })
    }

    /// Gives each routed endpoint the lowest free channel, and returns each one's direction.
    fn choose_channels(
        &mut self,
        endpoints: &mut [RouteEndpoint],
        routes: &[Route],
    ) -> Result<Vec<Option<DmaDirection>>> {
        let mut directions = vec![None; endpoints.len()];
        for route in routes {
            let sources = route.sources.iter().map(|&it| (it, DmaDirection::Mm2s));
            let destinations = (route.destinations.iter()).map(|&it| (it, DmaDirection::S2mm));
            for (index, direction) in sources.chain(destinations) {
                if *directions[index].get_or_insert(direction) != direction {
                    let what = "an endpoint that both sends and receives";
                    return Err(self.model.unsupported(endpoints[index].span, what));
                }
            }
        }

        let mut taken = self.model.numbered_channels();
        let routed = endpoints.iter().zip(&directions);
        taken.extend(routed.filter_map(|(endpoint, &direction)| endpoint.channel(direction?)));
        for (endpoint, &direction) in endpoints.iter_mut().zip(&directions) {
            if let (Some(way), Bundle::Dma, None) = (direction, endpoint.bundle, endpoint.index) {
                let tile = endpoint.tile;
                let mut channels = (0..=u8::MAX).map(|index| Channel { tile, way, index });
                let too_many = || self.model.unsupported(endpoint.span, "this many channels");
                let channel = channels.find(|&it| taken.insert(it)).ok_or_else(too_many)?;
                endpoint.index = Some(channel.index);
                self.model.chosen_channels.push(channel);
            }
        }
        Ok(directions)
    }
}

impl RouteEndpoint {
    fn port(&self) -> Port {
        Port {
            tile: self.tile,
            bundle: self.bundle,
            index: self.index.unwrap_or(0),
        }
    }

    /// `None` for a core's port, and until the channel has been chosen.
    fn channel(&self, way: DmaDirection) -> Option<Channel> {
        let (tile, index) = (self.tile, self.index?);
        (self.bundle == Bundle::Dma).then_some(Channel { tile, way, index })
    }
}
