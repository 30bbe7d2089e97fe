//! Components as pictures: one file for each, and a sheet with them all.

use conefit::Columns;
use conefit::io::{Dataset, Image, Map, Order};

use crate::Failure;
use crate::folder::{self, Draft};
use crate::report::{Picture, Report};

/// On the sheet, small pictures are magnified to about this many pixels a side.
const SIDE: usize = 80;
/// The transparent pixels between them.
const GAP: usize = 4;
/// The report shows this many, with at most this many pixels each.
const SHOWN: (usize, usize) = (64, 128 * 128);

/// Draws the `components`, whose features fill `image`. Each has a colour scale of its own.
pub(crate) fn draw(
    draft: &mut Draft<'_>,
    report: &mut Report,
    components: &Dataset,
    image: Image,
) -> Result<(), Failure> {
    let (w, count) = (components.to_matrix::<f64>(), components.shape().1);
    let zoom = (SIDE / image.height.max(image.width)).max(1);
    let (height, width) = (image.height * zoom + GAP, image.width * zoom + GAP);
    let across = (count - 1).isqrt() + 1;
    let sheet = Image {
        height: count.div_ceil(across) * height - GAP,
        width: across * width - GAP,
        order: Order::C,
    };
    let mut pixels = vec![f32::NAN; sheet.height * sheet.width];
    let mut pictures = Vec::new();
    for k in 0..count {
        let values = w.col_as_slice(k);
        let map = Map::of(image, values);
        map.write(&draft.add(&folder::basis_name(k, count)))?;
        pictures.extend((k < SHOWN.0).then(|| Picture {
            title: folder::component_name(k),
            map: map.shrunk(SHOWN.1),
            ends: None,
        }));
        let top = values.iter().fold(f64::MIN_POSITIVE, |top, value| top.max(value.abs()));
        for (row, column) in
            (0..height - GAP).flat_map(|row| (0..width - GAP).map(move |column| (row, column)))
        {
            let value = values[image.sample(row / zoom, column / zoom)] / top;
            pixels[sheet.sample(k / across * height + row, k % across * width + column)] =
                value as f32;
        }
    }
    Map::of(sheet, &pixels).write(&draft.add(folder::BASIS_SHEET))?;
    let rest = if count > SHOWN.0 {
        format!(" {} has all {count}.", folder::BASIS_SHEET)
    } else {
        String::new()
    };
    report.add(
        "Basis images",
        &format!("Each component as a picture.{rest}"),
        pictures.iter().map(|it| it.draw_at(0.48)),
    );
    Ok(())
}
