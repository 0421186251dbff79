"""python tools/check_gpu.py [--configs NAME ...] [--compile]"""

from perception.cli.check_gpu import main

if __name__ == "__main__":
    main()
