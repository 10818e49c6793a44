//! One worker's timely dataflow: an operator that sends envelopes, and one that receives them from all workers.
//!
//! Tasks stand beside it and not inside it, so that one can let the dataflow move while it waits in a burst.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use timely::communication::{Allocator, AllocatorBuilder};
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::scheduling::Activator;
use timely::worker::{Config, Worker};

use super::envelope::{ByAddress, Envelope};

type Tray = Rc<RefCell<Vec<Envelope>>>;

pub(super) struct Dataflow {
    worker: Worker,
    sender: Activator,
    outgoing: Tray,
    incoming: Tray,
}

impl Dataflow {
    /// A worker that `shares_core` with others does not spin before it sleeps.
    pub(super) fn new(allocator: AllocatorBuilder, shares_core: bool) -> Self {
        let allocator = match allocator {
            AllocatorBuilder::Thread(_) => Allocator::Thread(Default::default()),
            AllocatorBuilder::Process(builder) => Allocator::Process(builder.build()),
            AllocatorBuilder::Tcp(builder) => Allocator::Tcp(builder.build()),
        };
        let config = if shares_core { Config::default().idle_spin(Duration::ZERO) } else { Config::default() };
        let mut worker = Worker::new(config, allocator, Some(Instant::now()));
        let (outgoing, incoming) = (Tray::default(), Tray::default());
        let (to_send, received) = (outgoing.clone(), incoming.clone());
        let sender = worker.dataflow::<u64, _, _>(|scope| {
            let mut sending = OperatorBuilder::new("send".to_owned(), scope);
            let activator = scope.activator_for(sending.operator_info().address);
            let (mut output, stream) = sending.new_output::<Envelope>();
            sending.build(|capabilities| {
                move |_| {
                    let mut output = output.activate();
                    to_send
                        .borrow_mut()
                        .drain(..)
                        .for_each(|mut envelope| output.give(&capabilities[0], &mut envelope));
                }
            });
            let mut receiving = OperatorBuilder::new("receive".to_owned(), scope);
            let mut input = receiving.new_input(stream, DistributorPact(|_| ByAddress));
            receiving
                .build(|_| move |_| input.for_each(|_, envelope| received.borrow_mut().push(std::mem::take(envelope))));
            activator
        });
        Self { worker, sender, outgoing, incoming }
    }

    pub(super) fn index(&self) -> usize {
        self.worker.index()
    }

    /// Sends these, and gives what has come. With nothing to do, it first parks the thread for up to `patience`.
    pub(super) fn exchange(&mut self, envelopes: impl Iterator<Item = Envelope>, patience: Duration) -> Vec<Envelope> {
        self.outgoing.borrow_mut().extend(envelopes);
        if !self.outgoing.borrow().is_empty() {
            self.sender.activate();
        }
        self.worker.step_or_park(Some(patience));
        self.incoming.take()
    }
}

impl Drop for Dataflow {
    fn drop(&mut self) {
        self.worker.installed_dataflows().into_iter().for_each(|dataflow| self.worker.drop_dataflow(dataflow));
    }
}
