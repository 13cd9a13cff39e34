//! Finds out how a call was computed: by which rung, and in a split product by which path.

use std::mem::offset_of;
use std::slice;

use super::lab_device::KernelEngine;
use crate::catalog::Convention;
use crate::engine::CallOptions;
use crate::matrix::{AnyMut, AnyRef};
use crate::params::{Guard, ModularGuard, SplitPath};
use crate::plan::{Plan, Request};
use crate::{Error, Precision, Result, Rung};

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub rung: &'static Rung,
    /// None unless a split product was waited for.
    pub path: Option<SplitPath>,
    /// The tiles of C that were left to fused multiply-adds, since a sum in them could not be trusted.
    pub patches: u32,
    /// Of a modular product that was waited for: whether its guard held.
    pub has_residues: Option<bool>,
}

impl Route {
    /// As far as the host knows without waiting.
    pub fn of(rung: &'static Rung) -> Self {
        Self { rung, path: None, patches: 0, has_residues: None }
    }

    pub fn path_name(&self) -> Option<&'static str> {
        let modular = self.has_residues.map(|has| if has { "int8 residues" } else { "plain f64" });
        modular.or(self.path.map(|path| match path {
            SplitPath::Fp16Parts => "fp16 parts",
            SplitPath::WideParts => "wide fp16 parts",
            SplitPath::Tf32Parts => "tf32 parts",
            SplitPath::Plain => "plain f32",
        }))
    }

    /// The precision whose bounds the result must meet.
    pub fn arithmetic(&self) -> Precision {
        if self.path == Some(SplitPath::Plain) { Precision::Ieee } else { self.rung.precision() }
    }
}

impl KernelEngine {
    /// Makes the call. If it `waits`, it does so where only the device can tell the path.
    pub fn observe(
        &self,
        request: Request<AnyRef, AnyMut>,
        options: CallOptions,
        waits: bool,
    ) -> Result<Route> {
        let mut route = None;
        self.submit(request, options, |plan| {
            route = Some(if waits { self.route_of(&plan)? } else { Route::of(plan.rung) });
            Ok(())
        })?;
        route.ok_or_else(|| Error::invalid("request", "it was not planned"))
    }

    /// While the plan's workspace is still valid.
    fn route_of(&self, plan: &Plan) -> Result<Route> {
        let Some(address) = plan.guard else { return Ok(Route::of(plan.rung)) };
        if plan.rung.family.convention == Convention::Modular {
            let mut holds = [0; size_of::<u32>()];
            // SAFETY: the guard lies in the workspace.
            unsafe {
                self.backend.download(&mut holds, address + offset_of!(ModularGuard, holds) as u64)
            }?;
            return Ok(Route { has_residues: Some(holds != [0; _]), ..Route::of(plan.rung) });
        }
        let mut guard = Guard::default();
        // SAFETY: the guard lies in the workspace, and any bits make one.
        unsafe {
            let bytes = slice::from_raw_parts_mut((&raw mut guard).cast(), size_of::<Guard>());
            self.backend.download(bytes, address)?;
        }
        let paths =
            [SplitPath::Fp16Parts, SplitPath::WideParts, SplitPath::Tf32Parts, SplitPath::Plain];
        let path = paths.get(guard.taken as usize).copied();
        Ok(Route { rung: plan.rung, path, patches: guard.patches, has_residues: None })
    }
}
