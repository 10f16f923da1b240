# The SARS-CoV-2 CT-scan set (Soares and colleagues, doi:10.1101/2020.04.24.20078584).
name: sars_cov_2
layout: sars_cov_2
path: null # the zip of Kaggle's plameneduardo/sarscov2-ctscan-dataset, or its folder
positive: COVID
crop: 0
