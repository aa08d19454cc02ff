//! A PDI: a boot image, whose commands write the registers that configure the array.

#[cfg(feature = "cli")]
mod configuration;
mod image;
mod pairing;
#[cfg(feature = "cli")]
mod routes;
mod switch;

#[cfg(feature = "cli")]
pub(crate) use configuration::{Configuration, TileConfiguration};
pub(crate) use pairing::check_routes;
#[cfg(feature = "cli")]
pub(crate) use routes::RouteEnd;
