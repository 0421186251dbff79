"""python experiments/ablate.py --study experiments/studies/street-mini.yaml [--data_root DIR] [--only ROW ...]"""

from perception.cli.ablate import main

if __name__ == "__main__":
    main()
