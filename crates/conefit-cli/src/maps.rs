//! The maps of the coefficients: a file for each, and smaller copies for the report.

use conefit::io::{Dataset, Map};
use conefit::nnls::pass;
use conefit::{Columns, Watch};
use serde_json::{Value, json};

use crate::Failure;
use crate::folder::{self, Draft};
use crate::report::{MAP_PIXELS, Picture, short};

/// Returns the summary's description of the maps, and the pictures of the `shown` components,
/// whose colours end at the `cap`.
pub(crate) fn draw(
    draft: &mut Draft<'_>,
    coefficients: &Dataset,
    (shown, cap): (&[(usize, String)], f64),
    watch: &Watch<'_>,
) -> Result<(Value, Vec<Picture>), Failure> {
    let (count, ranges) =
        (coefficients.shape().0, coefficients.image().map(|_| Map::ranges(coefficients)));
    // Most atoms of a large library are used nowhere.
    let used = ranges.into_iter().flatten().enumerate().filter(|(_, range)| *range != (0.0, 0.0));
    let tasks =
        Vec::from_iter(used.map(|(k, range)| (k, range, draft.add(&folder::map_name(k, count)))));
    watch.begin("drawing", tasks.len());
    let pictures = pass::run(
        watch,
        tasks.iter(),
        || (),
        |(), (k, range, path)| {
            let map = Map::of_feature(coefficients, *k, *range).expect("the samples form an image");
            map.write(path)?;
            watch.advance(1);
            watch.poll();
            let title = shown.iter().find(|it| it.0 == *k).map(|it| it.1.clone());
            Ok::<_, Failure>(title.map(|title| {
                let capped = (range.1 > cap)
                    .then(|| Map::of_feature(coefficients, *k, (range.0, cap)))
                    .flatten();
                let ends =
                    capped.as_ref().map(|_| [short(range.0, 3), format!("≥ {}", short(cap, 3))]);
                Picture { title, map: capped.as_ref().unwrap_or(&map).shrunk(MAP_PIXELS), ends }
            }))
        },
    )?;
    let described = tasks.iter().map(|&(k, (min, max), _)| json!({"component": k, "file": folder::map_name(k, count), "min": min, "max": max}));
    Ok((described.collect(), pictures.into_iter().flatten().collect()))
}
