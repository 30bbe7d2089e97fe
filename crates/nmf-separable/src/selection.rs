//! The selection loop of every method, as a state that is stepped from outside.
//!
//! Each round picks a column or a direction, turns it into a vertex, and absorbs that vertex.

use faer::{Col, Mat};
use nnls_core::svd::Subspace;
use nnls_core::{Budget, Input, Status, Watch, unit_scale};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::exchange::{Column, Hull, Keep, Reply, Request};
use crate::extract::{Vertex, side_by_side};
use crate::projector::Projector;
use crate::sample::{self, Sample};
use crate::{Choice, Error, Method, Search, Settings, Shortfall, Vertices, auto, brassens, group};

/// Squared distances within this relative margin of the largest are tied.
const TIE: f64 = 1e-6;
/// A squared distance this small, next to the largest squared norm, is no new direction. It is well
/// above the rounding of data that was stored as `f32`.
const EXHAUSTED: f64 = 1e-11;
/// The same for SNPA's squared distance to the hull.
const ENCLOSED: f64 = 1e-9;
/// The default method adds this many of the farthest columns per round to its random sample, which
/// would miss a rare material.
const SCOUTS: usize = 32;
/// Sums of squares in this range have lost nothing to overflow or underflow.
const SAFE_SUM: std::ops::Range<f64> = 1e-100..1e100;

/// The state of an extraction between two requests. It holds nothing per column of the data.
#[derive(Clone, Debug)]
pub struct Extraction {
    columns: usize,
    rank: Option<usize>,
    /// What ran, with `p` filled in.
    method: Method,
    vertices: Vec<Vertex>,
    /// How many of them were given.
    fixed: usize,
    /// The span of the vertices.
    projector: Projector,
    /// The span of one column of the data per vertex. A median leaves the span of the data, so
    /// only this shows that the data has as many directions as there are vertices.
    witnesses: Projector,
    /// The leading singular vectors, for the methods that draw directions among them.
    leading: Option<Mat<f64>>,
    /// What distances are measured to, for the methods that do not use the projector.
    hull: Option<Hull>,
    /// The largest norm of a column; known after the first reply.
    largest: f64,
    /// The distance below which there is nothing new; likewise.
    negligible: f64,
    scouts: Vec<usize>,
    rng: Xoshiro256PlusPlus,
    next: Next,
    choice: Option<Choice>,
    status: Status,
    shortfall: Option<Shortfall>,
}

type Next = Option<(Request, Step)>;

/// What the pending request is for.
#[derive(Clone, Debug)]
enum Step {
    /// The longest column, which sets the scale.
    Measure,
    Lead,
    Witness {
        leader: Column,
    },
    Scatter(Box<Subspace>),
    Focus,
    /// The columns at one end of a random direction; the other end is next.
    NearEnd {
        opposite: Vec<f64>,
    },
    FarEnd {
        near: Vec<Column>,
    },
    Group,
    Aggregate {
        group: Vec<usize>,
    },
    /// The sample on which the vertices are refined.
    Refine,
}

impl Extraction {
    /// Begins a search in data of this total `shape`. `search` is a rank, or a [`Search`].
    ///
    /// # Errors
    /// If the shape is empty, or allows no such rank, `p` or fixed vertices. Only Brassens and
    /// kSSNPA can do without a rank here.
    pub fn new<'a>(
        shape: (usize, usize),
        search: impl Into<Search<'a>>,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let (search, method) = (search.into(), settings.method);
        validate(shape, &search, method)?;
        let (mut projector, mut vertices) = (Projector::new(shape.0), Vec::new());
        for (col, column) in search.fixed.iter().flat_map(|fixed| fixed.col_iter()).enumerate() {
            let values: Vec<f64> = column.iter().copied().collect();
            if column.norm_max() == 0.0 || !(projector.absorb(&values, 0.0) || method.uses_hull()) {
                return Err(Error::FixedDependent { col });
            }
            vertices.push(Vertex { values, group: Vec::new() });
        }
        let mut extraction = Self {
            columns: shape.1,
            rank: search.rank,
            method: method.with_group_size(method.group_size(shape.1, search.rank.unwrap_or(1))),
            fixed: vertices.len(),
            vertices,
            witnesses: projector.clone(),
            projector,
            leading: None,
            hull: method.sparse_model().map(|_| Hull::Cone { k: None }),
            largest: 0.0,
            negligible: 0.0,
            scouts: Vec::new(),
            rng: Xoshiro256PlusPlus::seed_from_u64(search.seed),
            next: None,
            choice: None,
            status: Status::Heuristic,
            shortfall: None,
        };
        // Most data needs no scaling, and then no pass to find its scale.
        extraction.next = if method.draws_directions() {
            extraction.scatter(1.0)
        } else {
            extraction.ask_for_longest()
        };
        Ok(extraction)
    }

    /// What to ask every block next, or `None` when the extraction is over.
    pub fn request(&self) -> Option<&Request> {
        self.next.as_ref().map(|(request, _)| request)
    }

    /// Takes the merged replies of all blocks to the current request.
    ///
    /// # Panics
    /// If the reply's columns have another number of rows than the data.
    pub fn advance(&mut self, reply: Reply) {
        self.advance_watched(reply, &Watch::start(&Budget::default()));
    }

    /// As [`advance`](Self::advance), with the threads and limits of `watch` for the work that
    /// [`Method::Auto`] and [`Method::Brassens`] do between requests.
    pub fn advance_watched(&mut self, reply: Reply, watch: &Watch<'_>) {
        let Some((_, step)) = self.next.take() else { return };
        let Reply { columns, scatter, stopped } = reply;
        if let Some(status) = stopped {
            return self.complete(status, columns);
        }
        self.next = match step {
            Step::Scatter(subspace) => scatter.and_then(|sum| self.decompose(subspace, &sum)),
            Step::Focus => self.lead(),
            Step::Lead if columns.is_empty() => self.exhaust(watch),
            _ if columns.is_empty() => self.fall_short(Shortfall::RankDeficient),
            Step::Measure => self.measure(columns),
            Step::Lead => self.follow(columns),
            Step::Witness { leader } => {
                self.witnesses.absorb(&columns[0].values, 0.0);
                self.surround(leader)
            }
            Step::NearEnd { opposite } => {
                Some((self.along(opposite), Step::FarEnd { near: columns }))
            }
            Step::FarEnd { near } => fetch(&group::of_ends(near, columns, self.method)),
            Step::Group => fetch(&columns),
            Step::Aggregate { group } => {
                let subspace = self.leading.as_ref();
                let values = group::aggregate(&columns, self.rows(), self.method, subspace);
                if self.projector.absorb(&values, self.negligible) {
                    self.vertices.push(Vertex { values, group });
                    self.lead()
                } else {
                    self.fall_short(Shortfall::GroupsOverlap)
                }
            }
            Step::Refine => self.refine(Sample::new(self.rows(), columns), watch),
        };
    }

    /// The number of vertices so far.
    pub fn found(&self) -> usize {
        self.vertices.len()
    }

    /// The vertices so far. If a request is still open, their status is [`Status::Cancelled`].
    pub fn finish(self) -> Vertices {
        Vertices {
            w: side_by_side(self.rows(), &self.vertices),
            groups: self.vertices.into_iter().map(|vertex| vertex.group).collect(),
            method: self.method,
            choice: self.choice,
            estimate: None,
            status: if self.next.is_some() { Status::Cancelled } else { self.status },
            shortfall: self.shortfall,
        }
    }

    fn rows(&self) -> usize {
        self.projector.rows()
    }

    fn measure(&mut self, longest: Vec<Column>) -> Next {
        self.largest = longest.iter().map(|column| column.norm).fold(0.0, f64::max);
        // Whole numbers are taken to be exact.
        let values = || longest.iter().flat_map(|column| &column.values);
        let is_rounded =
            values().all(|&x| f64::from(x as f32) == x) && values().any(|x| x.fract() != 0.0);
        let usual = if is_rounded { brassens::ROUNDED } else { brassens::EXACT };
        self.negligible = match self.method.sparse_model() {
            Some(model) => model.tolerance.unwrap_or(usual * self.largest),
            None if self.method == Method::Snpa => ENCLOSED.sqrt() * self.largest,
            None => EXHAUSTED.sqrt() * self.largest,
        };
        if self.method == Method::Snpa {
            self.hull = Some(Hull::Convex);
        }
        if self.method.draws_directions() {
            return self.scatter(unit_scale(self.largest));
        }
        if self.fixed == 0 { self.follow(longest) } else { self.lead() }
    }

    fn ask_for_longest(&self) -> Next {
        Some((self.farthest(&Projector::new(self.rows()), &[]), Step::Measure))
    }

    fn scatter(&self, scale: f64) -> Next {
        let subspace = Subspace::new(self.rows(), self.rank?, scale);
        Some((Request::Scatter(subspace.probe().clone()), Step::Scatter(Box::new(subspace))))
    }

    fn decompose(&mut self, mut subspace: Box<Subspace>, sum: &Mat<f64>) -> Next {
        if self.largest == 0.0 && !(sum.is_all_finite() && SAFE_SUM.contains(&sum.norm_max())) {
            return self.ask_for_longest();
        }
        let Some(spectrum) = subspace.advance(sum.as_ref()) else {
            return Some((Request::Scatter(subspace.probe().clone()), Step::Scatter(subspace)));
        };
        let usual = (spectrum.energies[0] / self.columns as f64).sqrt() / subspace.probe().scale;
        self.negligible = EXHAUSTED.sqrt() * usual;
        let basis = self.leading.insert(spectrum.vectors.subcols(0, spectrum.rank()).to_owned());
        Some((Request::Focus { basis: basis.clone() }, Step::Focus))
    }

    /// Asks for what leads to the next vertex, if one is wanted.
    fn lead(&mut self) -> Next {
        // Brassens must see whether the rank's worth of vertices leaves anything unexplained.
        if Some(self.found()) == self.rank && !matches!(self.method, Method::Brassens(_)) {
            return if self.method == Method::Auto { self.ask_for_sample() } else { None };
        }
        let Some(leading) = &self.leading else {
            return Some((self.farthest(&self.projector, &self.vertices), Step::Lead));
        };
        let is_uniform = matches!(self.method, Method::Alls { .. }) && self.found() > 0;
        let draw = |_| if is_uniform { self.rng.random() } else { self.rng.sample(StandardNormal) };
        let mix: Col<f64> = leading * Col::<f64>::from_fn(leading.ncols(), draw);
        let mix: Vec<f64> = mix.iter().copied().collect();
        let Some(direction) = self.projector.direction(&mix, EXHAUSTED.sqrt()) else {
            return self.fall_short(Shortfall::RankDeficient);
        };
        let opposite = direction.iter().map(|value| -value).collect();
        Some((self.along(direction), Step::NearEnd { opposite }))
    }

    /// Goes on from the farthest columns.
    fn follow(&mut self, mut farthest: Vec<Column>) -> Next {
        if self.method == Method::Auto {
            self.scouts.extend(farthest.iter().map(|column| column.index));
            farthest.truncate(1);
        }
        let leader = farthest.pop()?;
        match (self.method, self.hull) {
            (Method::Sspa { .. }, _) if self.witnesses.absorb(&leader.values, self.negligible) => {
                self.surround(leader)
            }
            (Method::Sspa { .. }, _) => {
                Some((self.farthest(&self.witnesses, &[]), Step::Witness { leader }))
            }
            (method, Some(Hull::Cone { k })) if self.found() >= brassens::cap(self.rank, k) => {
                self.status = Status::IterationLimit;
                matches!(method, Method::Brassens(_)).then(|| self.ask_for_sample())?
            }
            _ => self.take(leader),
        }
    }

    /// Goes on when no column is far enough to be a vertex.
    fn exhaust(&mut self, watch: &Watch<'_>) -> Next {
        match (self.method, self.hull) {
            // A huge outlier makes everything else look negligible.
            (Method::Auto, _) => self.ask_for_sample(),
            (Method::Kssnpa(model) | Method::Brassens(model), Some(Hull::Cone { k: None })) => {
                self.hull = Some(Hull::Cone { k: Some(model.k) });
                self.lead()
            }
            (Method::Brassens(model), _) => {
                brassens::prune(&mut self.vertices, self.fixed, model, self.negligible, watch);
                self.status = watch.poll().unwrap_or(self.status);
                // As many vertices as columns explain any data, and prove nothing. Within a
                // tolerance, fewer vertices that are placed better may do.
                let most = self.rank.unwrap_or(match model.tolerance {
                    Some(_) => self.fixed,
                    None => self.fixed + (self.columns - 1).max(model.k + 1),
                });
                if self.found() > most && !self.status.is_early() {
                    self.ask_for_sample()
                } else {
                    self.fall_short(Shortfall::Explained)
                }
            }
            (_, Some(_)) => self.fall_short(Shortfall::Explained),
            (_, None) => self.fall_short(Shortfall::RankDeficient),
        }
    }

    /// Asks for the group around `leader`, if it is to be larger than that.
    fn surround(&mut self, leader: Column) -> Next {
        match (self.group_size(), self.projector.direction(&leader.values, 0.0)) {
            (2.., Some(direction)) => Some((self.along(direction), Step::Group)),
            _ => self.take(leader),
        }
    }

    /// Makes one column a vertex.
    fn take(&mut self, column: Column) -> Next {
        if !self.projector.absorb(&column.values, 0.0) && self.hull.is_none() {
            return self.fall_short(Shortfall::RankDeficient);
        }
        self.vertices.push(Vertex { values: column.values, group: vec![column.index] });
        self.lead()
    }

    fn ask_for_sample(&mut self) -> Next {
        let most = if self.method == Method::Auto { auto::SAMPLE } else { brassens::SAMPLE };
        let picks = self.vertices.iter().flat_map(|vertex| &vertex.group).chain(&self.scouts);
        let indices = sample::draw((self.rows(), self.columns), most, picks, &mut self.rng);
        Some((Request::Fetch { indices }, Step::Refine))
    }

    /// Replaces the vertices by those that are fitted to a sample. They stay if that is stopped.
    fn refine(&mut self, sample: Sample, watch: &Watch<'_>) -> Next {
        let (fixed, rng) = (&self.vertices[..self.fixed], &mut self.rng);
        let found = match self.method.sparse_model() {
            Some(model) => {
                let is_closed =
                    self.rank.is_none() && model.tolerance.is_some() && !self.status.is_early();
                let most = self.rank.or(is_closed.then_some(self.vertices.len()));
                let found = brassens::fit(sample, fixed, (self.rank, most), model, rng, watch);
                let is_no_better = is_closed && fixed.len() + found.len() == self.vertices.len();
                let is_cut_short =
                    watch.poll().is_some() && Some(fixed.len() + found.len()) != self.rank;
                Ok(if is_no_better || is_cut_short && self.rank.is_some() {
                    self.vertices[self.fixed..].to_vec()
                } else {
                    found
                })
            }
            None => auto::find(sample, fixed, self.rank?, rng, watch).map(|(found, choice)| {
                self.choice = choice;
                found
            }),
        };
        if let Ok(found) = found {
            self.vertices.splice(self.fixed.., found);
            self.vertices.truncate(self.rank.unwrap_or(usize::MAX));
        }
        self.status = watch.poll().unwrap_or(Status::Heuristic);
        self.fall_short(if self.hull.is_some() {
            Shortfall::Explained
        } else {
            Shortfall::RankDeficient
        })
    }

    /// Picks the missing vertices among the few columns that stopped blocks have sent.
    fn complete(&mut self, status: Status, mut spare: Vec<Column>) {
        self.status = status;
        let rank = self.rank.unwrap_or(self.found().max(1));
        self.vertices.truncate(rank);
        spare.iter_mut().for_each(|column| column.make_dense(self.rows()));
        for pick in self.projector.absorb_farthest(&spare, rank - self.found(), EXHAUSTED) {
            let Column { index, values, .. } = std::mem::take(&mut spare[pick]);
            self.vertices.push(Vertex { values, group: vec![index] });
        }
    }

    /// Asks for the columns farthest from `span`, or from the hull of `vertices`.
    fn farthest(&self, span: &Projector, vertices: &[Vertex]) -> Request {
        let keep = match self.method {
            Method::Auto => Keep::Top(SCOUTS),
            Method::Sspa { .. } => Keep::Top(1),
            _ => Keep::Tied((1.0 - TIE).sqrt()),
        };
        let at_least = self.negligible;
        let Some(hull) = self.hull else {
            return Request::Farthest { basis: span.basis().as_ref().to_owned(), at_least, keep };
        };
        // A fixed vertex may be in other units. At this length it encloses its own samples.
        let mut vertices = side_by_side(self.rows(), vertices);
        for mut fixed in vertices.col_iter_mut().take(self.fixed) {
            let norm = fixed.norm_l2();
            fixed.as_mut().iter_mut().for_each(|value| *value = *value / norm * self.largest);
        }
        Request::Outside { vertices, hull, at_least, keep }
    }

    fn along(&self, direction: Vec<f64>) -> Request {
        Request::Along { direction, count: self.group_size() }
    }

    fn group_size(&self) -> usize {
        self.method.group_size(self.columns, self.rank.unwrap_or(1))
    }

    /// Ends the search, for this `reason` if vertices are missing.
    fn fall_short(&mut self, reason: Shortfall) -> Next {
        let is_short = self.found() < self.rank.unwrap_or(1) && !self.status.is_early();
        self.shortfall = is_short.then_some(reason);
        None
    }
}

fn fetch(columns: &[Column]) -> Next {
    let group: Vec<usize> = columns.iter().map(|column| column.index).collect();
    let mut indices = group.clone();
    indices.sort_unstable();
    Some((Request::Fetch { indices }, Step::Aggregate { group }))
}

fn validate(
    (rows, cols): (usize, usize),
    search: &Search<'_>,
    method: Method,
) -> Result<(), Error> {
    if rows == 0 || cols == 0 {
        return Err(nnls_core::Error::Empty { input: Input::Data, rows, cols }.into());
    }
    let fixed = search.fixed_count();
    if let Some(known) = search.fixed {
        if known.nrows() != rows {
            return Err(Error::FixedRows { found: known.nrows(), rows });
        }
        nnls_core::Tile::new(known, &mut Vec::new()).check_finite(Input::Dictionary, 0)?;
    }
    if let Some(model) = method.sparse_model() {
        brassens::validate(model)?;
    }
    let Some(rank) = search.rank else {
        return method.sparse_model().map(drop).ok_or(Error::NoRank);
    };
    let p = method.group_size(cols, rank);
    if method.uses_hull() && !(1..=cols + fixed).contains(&rank) {
        Err(Error::HullRank { rank, cols })
    } else if !method.uses_hull() && !(1..=rows.min(cols + fixed)).contains(&rank) {
        Err(Error::Rank { rank, rows, cols })
    } else if rank < fixed {
        Err(Error::TooManyFixed { rank, fixed })
    } else if !(1..=cols).contains(&p) {
        Err(Error::GroupSize { p, cols })
    } else {
        Ok(())
    }
}
