//! The fibers that the emulator's threads run on. `scheduler.cpp` drives them.

use std::cell::RefCell;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

/// A kernel's locals take a few kilobytes, and reporting a fault a few more.
const STACK_BYTES: usize = 128 << 10;

pub type Fiber = Coroutine<(), (), (), DefaultStack>;
pub type Suspender = Yielder<(), ()>;

thread_local! {
    /// Mapping a stack takes far longer than most threads run.
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

pub extern "C" fn spawn(body: extern "C" fn(&Suspender)) -> Option<Box<Fiber>> {
    let spare = SPARE_STACKS.with_borrow_mut(Vec::pop);
    let stack = spare.or_else(|| DefaultStack::new(STACK_BYTES).ok())?;
    Some(Box::new(Fiber::with_stack(stack, move |suspender, ()| body(suspender))))
}

pub extern "C" fn resume(fiber: &mut Fiber) {
    fiber.resume(());
}

pub extern "C" fn suspend(suspender: &Suspender) {
    suspender.suspend(());
}

pub extern "C" fn discard(mut fiber: Box<Fiber>) {
    // SAFETY: a fiber that has not finished is never resumed, and nothing points into its stack.
    // All that is lost with it is the memory of a fault's message.
    unsafe { fiber.force_reset() };
    SPARE_STACKS.with_borrow_mut(|stacks| stacks.push(fiber.into_stack()));
}
