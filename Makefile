BIN := .venv/bin

.PHONY: install demo test lint wheel-check

install: .venv/installed

.venv/installed: pyproject.toml
	python3 -m venv .venv
	$(BIN)/pip install -e '.[dev]'
	touch $@

demo: install
	$(BIN)/python tools/predict.py docs/street.jpg --checkpoint base --fov 70 --out runs/demo-prediction
	$(BIN)/accelerate launch --num_processes 1 experiments/train_joint.py --config base-demo
	$(BIN)/python tools/eval_depth.py --pictures runs/demo-depth.png
	$(BIN)/python tools/eval_seg.py --targets --pictures runs/demo-labels.png

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel-check: install
	.ci/wheel-check $(BIN)/python
