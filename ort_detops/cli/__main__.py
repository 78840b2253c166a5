from ort_detops.cli import main

main()
