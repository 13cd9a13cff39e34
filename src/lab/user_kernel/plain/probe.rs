//! Finds out where a plain kernel is right. Most that are written to teach handle only some products,
//! and say so nowhere.

use crate::catalog::formula::SIDES;
use crate::lab::Result;
use crate::lab::case::{Case, Layout, Shape, TypePair};
use crate::lab::user_kernel::build::Build;

/// No side of a round product is shorter, and its k is whole steps of any usual length.
const LEAST_SIDE: usize = 32;
const ROUND_K: usize = 256;

/// The first case that a kernel gets wrong.
pub struct Failure {
    pub index: usize,
    pub detail: String,
    pub hung: bool,
}

/// Runs cases in order, until one fails.
pub type Runner<'a> = &'a dyn Fn(&Build, &[Case]) -> Result<Option<Failure>>;

pub struct Probe<'a> {
    pub build: &'a mut Build,
    pub run: Runner<'a>,
    /// What it is not right on, in words.
    pub caveats: Vec<String>,
    pub seed: u64,
}

impl Probe<'_> {
    /// Narrows the build's limits to what it is right on. Fails if that is not even round squares.
    pub fn narrow(&mut self) -> Result<Option<Failure>> {
        let geometry = self.build.declared.geometry;
        let [m, n] =
            [geometry.tile_m, geometry.tile_n].map(|x| LEAST_SIDE.next_multiple_of(x as usize));
        let side = (m..).step_by(m).find(|side| side % n == 0).unwrap_or(m);
        let side = ROUND_K.next_multiple_of(side);

        if !self.build.declared.limits.square {
            let Some(failure) = self.allowing_reads_of_c(&self.round([2 * m, 3 * n, ROUND_K]))?
            else {
                return self.find_multiples([m, n, ROUND_K]).map(|()| None);
            };
            if failure.hung || self.allowing_reads_of_c(&self.round([side; 3]))?.is_some() {
                return Ok(Some(failure));
            }
            self.build.declared.limits.square = true;
            let hint = "If M and N have changed places in --grid, put them back";
            self.note(&format!("It is right only on square matrices. {hint}"), &failure);
        } else if let Some(failure) = self.allowing_reads_of_c(&self.round([side; 3]))? {
            return Ok(Some(failure));
        }
        let (multiple, failure) = self.least_multiple(side, |size| [size; 3])?;
        self.build.declared.limits.multiples = [multiple; 3];
        if let Some(failure) = failure {
            self.note(
                &format!("It is right only on round sizes: multiples of {multiple}"),
                &failure,
            );
        }
        Ok(None)
    }

    /// Runs the cases, and if they pass only on a C of zeros, has it cleared from here on.
    pub fn allowing_reads_of_c(&mut self, cases: &[Case]) -> Result<Option<Failure>> {
        let Some(failure) = (self.run)(self.build, cases)? else { return Ok(None) };
        if failure.hung || cases[failure.index].beta != 0.0 || !failure.detail.contains("NaN") {
            return Ok(Some(failure));
        }
        let mut cleared = self.build.clone();
        cleared.declared.clear_c();
        if cases.iter().any(|case| cleared.declared.limits.objection(case).is_some()) {
            return Ok(Some(failure));
        } else if let Some(other) = (self.run)(&cleared, cases)? {
            return Ok(Some(other));
        }
        *self.build = cleared;
        self.caveats.push(
            "It reads C when beta is 0, so a NaN that was left there spoils the result. Here C is \
             cleared before each such call, and the time includes that."
                .into(),
        );
        Ok(None)
    }

    fn note(&mut self, caveat: &str, Failure { detail, .. }: &Failure) {
        self.caveats.push(format!("{caveat}.\n  For one: {detail}"));
    }

    fn case(&self, [m, n, k]: [usize; 3]) -> Case {
        Case::plain(Shape::new(m, n, k), Layout::NN, TypePair::F32, self.seed)
    }

    fn round(&self, sides: [usize; 3]) -> Vec<Case> {
        let scaled = Case { alpha: -2.0, beta: 0.5, ..self.case(sides) };
        [self.case(sides)]
            .into_iter()
            .chain((!self.build.declared.limits.unscaled).then_some(scaled))
            .collect()
    }

    fn find_multiples(&mut self, round: [usize; 3]) -> Result<()> {
        let (mut needs, mut first) = (Vec::new(), None);
        for (side, name) in SIDES.into_iter().enumerate() {
            let with = |size| std::array::from_fn(|i| if i == side { size } else { round[i] });
            let (multiple, failure) = self.least_multiple(round[side], with)?;
            self.build.declared.limits.multiples[side] = multiple;
            let what = if needs.is_empty() { "must be a multiple of" } else { "of" };
            needs.extend(failure.is_some().then(|| format!("{name} {what} {multiple}")));
            first = first.or(failure);
        }
        if let Some(failure) = first {
            self.note(&format!("It is right only on round sizes: {}", needs.join(", ")), &failure);
        }
        Ok(())
    }

    /// Goes past a round size by half of it, by a quarter and so on, until that fails.
    fn least_multiple(
        &self,
        round: usize,
        sides: impl Fn(usize) -> [usize; 3],
    ) -> Result<(usize, Option<Failure>)> {
        let finer = |&step: &usize| (step > 1).then_some(if step % 2 == 0 { step / 2 } else { 1 });
        let steps: Vec<_> = std::iter::successors(Some(round), finer).collect();
        let cases: Vec<_> = steps[1..].iter().map(|step| self.case(sides(round + step))).collect();
        let failure = (self.run)(self.build, &cases)?;
        Ok((failure.as_ref().map_or(1, |failure| steps[failure.index]), failure))
    }
}
