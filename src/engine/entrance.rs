//! The one way from a problem to its launches, for the typed API, the bindings and the lab.

use std::sync::Arc;

use crate::backend::{Access, Backend, Card};
use crate::catalog::{Precision, Rung};
use crate::matrix::Workspace;
use crate::plan::{self, Choice, Choices, Plan, Problem, Settings, Template};
use crate::{Error, Result};

#[doc(hidden)]
#[derive(Default)]
pub struct CallOptions<'w> {
    pub workspace: WorkspaceSource<'w>,
    /// Takes the place of the cost model's.
    pub choice: Option<Choice>,
}

#[doc(hidden)]
#[derive(Default)]
pub enum WorkspaceSource<'w> {
    /// The backend's own, which is ordered on its stream.
    #[default]
    Pool,
    /// If it is too small, its size becomes the budget.
    Lent(Workspace<'w>),
    /// Gives the address of so many bytes that are reused only in stream order, or None if it has no
    /// room for them.
    Allocator(&'w mut dyn FnMut(u64) -> Result<Option<u64>>),
}

impl<'w> From<Option<Workspace<'w>>> for CallOptions<'w> {
    fn from(workspace: Option<Workspace<'w>>) -> Self {
        Self { workspace: workspace.map(WorkspaceSource::Lent).unwrap_or_default(), choice: None }
    }
}

type Observer = Arc<dyn Fn(&mut Plan) + Send + Sync>;

/// What is behind a [`Ladder`](crate::Ladder), on either backend.
#[derive(Clone)]
pub struct Engine {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) card: Card,
    pub(crate) choices: Arc<Choices>,
    /// Is shown every plan before it runs. Only a test's changes it, to plant a fault.
    pub(crate) observer: Option<Observer>,
    /// None leaves the choice to the planner.
    pub(crate) rung: Option<&'static Rung>,
    /// None if nobody has named one: then it is the rung's own, or `ieee`.
    pub(crate) precision: Option<Precision>,
    /// The most bytes of workspace that a call takes.
    pub(crate) budget: u64,
}

impl Engine {
    /// It leaves the choice of kernel to the planner, at `ieee`.
    pub(crate) fn new(backend: Arc<dyn Backend>, card: Card) -> Self {
        let (choices, budget) = (Arc::default(), card.default_budget());
        Self { backend, card, choices, observer: None, rung: None, precision: None, budget }
    }

    pub(crate) fn with_rung(&self, rung: &'static Rung) -> Result<Self> {
        self.precision.map_or(Ok(()), |precision| rung.check_precision(precision))?;
        plan::image_of(rung, &self.card)?;
        Ok(Self { rung: Some(rung), ..self.clone() })
    }

    pub(crate) fn with_precision(&self, precision: Precision) -> Result<Self> {
        self.rung.map_or(Ok(()), |rung| rung.check_precision(precision))?;
        Ok(Self { precision: Some(precision), ..self.clone() })
    }

    pub(crate) fn settings(&self) -> Settings {
        let precision = self.precision.unwrap_or_default();
        Settings { rung: self.rung, precision, budget: self.budget }
    }

    /// The choice that is given or else the cost model's, with its plan.
    pub(crate) fn choose(
        &self,
        settings: Settings,
        given: Option<Choice>,
        problem: &Problem,
    ) -> Result<Arc<Template>> {
        let Some(choice) = given else { return self.choices.get(settings, problem, &self.card) };
        match Template::new(choice, problem, &self.card)? {
            template if template.workspace_bytes <= settings.budget => Ok(Arc::new(template)),
            _ => Err(choice.over_budget(settings.budget)),
        }
    }

    /// Starts the problems in order, with one workspace, unless any of them is refused. Where the
    /// caller's workspace or the free memory is too small, it chooses again within a lower budget.
    ///
    /// Calls `started` with each plan while the workspace is still valid. Returns the bytes that the
    /// first choices wanted.
    ///
    /// # Safety
    /// The operands must be the backend's memory until the work is done. That holds for a view: buffers
    /// are freed in stream order, and the maker of a raw one has vouched for it.
    pub(crate) unsafe fn start(
        &self,
        access: &Access,
        problems: impl Iterator<Item = Result<Problem>> + Clone,
        CallOptions { mut workspace, choice }: CallOptions,
        mut started: impl FnMut(Plan) -> Result<()>,
    ) -> Result<u64> {
        let most_needed = |settings| {
            problems.clone().try_fold(0, |most, problem| -> Result<u64> {
                Ok(self.choose(settings, choice, &problem?)?.workspace_bytes.max(most))
            })
        };
        let mut settings = self.settings();
        let wanted = most_needed(settings)?;
        let (mut needed, mut _lent, mut _pooled) = (wanted, None, None);
        let mut from_pool = |bytes| -> Result<_> {
            match self.backend.allocate(bytes) {
                Err(Error::OutOfMemory { .. }) => Ok(None),
                memory => Ok(Some(_pooled.insert(memory?).address())),
            }
        };
        let address = match &mut workspace {
            _ if wanted == 0 => 0,
            WorkspaceSource::Lent(lent) => {
                if wanted > lent.bytes as u64 {
                    settings.budget = lent.bytes as u64;
                    needed = most_needed(settings)?;
                }
                let claim = access.write("workspace", lent.memory.reborrow())?;
                let address = _lent.insert(claim).address;
                problems.clone().try_for_each(|each| each?.check_workspace(address, needed))?;
                address
            }
            source => loop {
                let found = match source {
                    _ if needed == 0 => Some(0),
                    WorkspaceSource::Allocator(allocator) => {
                        allocator(needed).and_then(|found| access.rebind().map(|()| found))?
                    }
                    _ => from_pool(needed)?,
                };
                if let Some(address) = found {
                    break address;
                }
                settings.budget = needed / 2;
                needed = most_needed(settings).map_err(|_| Error::OutOfMemory {})?;
            },
        };

        for problem in problems.clone() {
            let problem = problem?;
            let mut plan =
                self.choose(settings, choice, &problem)?.plan(&problem, &self.card, address)?;
            // SAFETY: the plan keeps to the operands, which the caller vouches for, and to the
            // workspace, which is given back in stream order. `Access` made the context current.
            unsafe { self.run(&mut plan) }?;
            started(plan)?;
        }
        Ok(wanted)
    }

    /// # Safety
    /// As for [`Backend::run`].
    pub(crate) unsafe fn run(&self, plan: &mut Plan) -> Result<()> {
        self.observer.iter().for_each(|observer| observer(plan));
        // SAFETY: the caller has met those conditions.
        unsafe { self.backend.run(&plan.steps, &plan.regions) }
    }
}
