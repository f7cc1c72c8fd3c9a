# The paper's questions, asked of boxes: which order tells gravity from a Gaussian field, and which
# tells two dark energies apart in the counts of galaxies?
#   snakemake --cores all all --configfile config/examples/boxes.yaml --config only=box_gravity,box_w0
sources:
  box_w0_minus: {kind: nbody_boxes, cosmology: w0_minus, galaxies: &sample [{bias: 1.5, density: 0.01}]}
  box_w0_plus: {kind: nbody_boxes, cosmology: w0_plus, galaxies: *sample}
datasets:
  box_matter: {source: box_w0_minus, channels: matter}
  box_random_phases: {source: box_w0_minus, channels: matter, random_phases: true}
  box_w0_minus: {source: box_w0_minus, channels: galaxies}
  box_w0_plus: {source: box_w0_plus, channels: galaxies}
experiments:
  box_gravity:
    title: N-body boxes against their copies with random phases
    classes: [box_matter, box_random_phases]
    labels: [N-body, random phases]
    trainer: gauss_newton
    model: &box_model {size: 7, padding: periodic}
  box_w0:
    title: Galaxies in boxes, w0 = −1.05 against −0.95
    classes: [box_w0_minus, box_w0_plus]
    labels: [w0 = −1.05, w0 = −0.95]
    trainer: gauss_newton
    model: *box_model
