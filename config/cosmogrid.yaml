# The nine w0 experiments on CosmoGridV1's N-body shells, in place of our own runs:
#
#   snakemake --cores all all --configfile config/cosmogrid.yaml --config cosmogrid_root=DIR
#
# DIR is the folder that holds raw/. docs/cosmogrid.md says what to download into it.

scale: paper
results: results/cosmogrid
scratch: scratch/cosmogrid

# Every run that has the file is used.
defaults:
  cosmogrid:
    file: compressed_shells.npz # or shells_nside=512.npz, or baryonified_shells.npz
    survey: des_y3

sources:
  w0_minus: {kind: cosmogrid, folder: raw/fiducial/cosmo_delta_w0_m}
  w0_plus: {kind: cosmogrid, folder: raw/fiducial/cosmo_delta_w0_p}

only:
  - w0_fwhm40
  - w0_fwhm30
  - w0_fwhm20
  - w0_fwhm10
  - w0_tuned_order
  - w0_tuned_size
  - w0_tuned_filters
  - w0_des_y3
  - w0_stage4
