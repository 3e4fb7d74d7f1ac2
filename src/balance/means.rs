//! What both sides of the protocol act through.

use super::courier::Courier;
use super::policy::Policy;
use super::queue::Queue;
use super::shelf::Shelf;
use crate::host::Seats;
use crate::team::Team;

pub struct Means<'a> {
    pub team: &'a Team,
    pub policy: &'a Policy,
    pub queue: &'a mut Queue,
    pub seats: &'a Seats,
    pub shelf: &'a mut Shelf,
    pub courier: &'a mut Courier,
}
