//! The fibers that the emulator's threads run on. `scheduler.cpp` drives them.

use std::cell::RefCell;
use std::mem;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use corosensei::stack::{DefaultStack, Stack, StackPointer};
use corosensei::{Coroutine, Yielder};

use crate::lock::lock;

/// A kernel's locals take a few kilobytes, and reporting a fault a few more.
const STACK_BYTES: usize = 128 << 10;

const CACHE_LINE: usize = 64;
const PAGE: usize = 4096;

pub type Fiber = Coroutine<(), (), (), OffsetStack>;
pub type Suspender = Yielder<(), ()>;

/// A stack that starts some way into its page. If all started at the top, the frames of a block's
/// threads would compete for a few sets of the processor's caches.
pub struct OffsetStack {
    memory: DefaultStack,
    base: StackPointer,
}

impl OffsetStack {
    fn new() -> Option<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let offset = COUNT.fetch_add(1, Ordering::Relaxed) * CACHE_LINE % PAGE;
        let memory = DefaultStack::new(STACK_BYTES + PAGE).ok()?;
        Some(Self { base: StackPointer::new(memory.base().get() - offset)?, memory })
    }
}

// SAFETY: it is the lower part of a stack, with the same guard page and an aligned base.
unsafe impl Stack for OffsetStack {
    fn base(&self) -> StackPointer {
        self.base
    }

    fn limit(&self) -> StackPointer {
        self.memory.limit()
    }
}

/// Mapping a stack takes far longer than most threads run, so each host thread keeps its spare
/// ones, and leaves them to a later thread.
struct SpareStacks(Vec<OffsetStack>);

static LEFT_BY_THREADS: Mutex<Vec<Vec<OffsetStack>>> = Mutex::new(Vec::new());

thread_local! {
    static SPARE: RefCell<SpareStacks> =
        RefCell::new(SpareStacks(lock(&LEFT_BY_THREADS).pop().unwrap_or_default()));
}

impl Drop for SpareStacks {
    fn drop(&mut self) {
        lock(&LEFT_BY_THREADS).push(mem::take(&mut self.0));
    }
}

pub extern "C" fn spawn(body: extern "C" fn(&Suspender)) -> Option<Box<Fiber>> {
    let stack = SPARE.with_borrow_mut(|spare| spare.0.pop()).or_else(OffsetStack::new)?;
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
    SPARE.with_borrow_mut(|spare| spare.0.push(fiber.into_stack()));
}
