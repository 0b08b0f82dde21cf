"""What symlab does: the detector demo, the examples, and the latest results."""

from symlab.study.examples import EXAMPLES
from symlab.study.paper.demo import latest_demo
from symlab.ui import session
from symlab.ui.home import sections

store = session.store()
sections.offer_demo(latest_demo(store))
sections.offer_examples([(example, example.latest(store)) for example in EXAMPLES])
sections.offer_results(store.runs("search"))
