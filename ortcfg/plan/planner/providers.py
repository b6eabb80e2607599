"""What follows from a provider that a back end cannot give. None is ever dropped in silence."""

from ortcfg.errors import PROVIDER_MISSING, Problem
from ortcfg.plan.facts import Refusal
from ortcfg.plan.planner.decision import Decision, profile_keys
from ortcfg.settings.providers import KNOWN_PROVIDERS, Provider
from ortcfg.settings.values import Settings

PLUGIN_PREFIX = "onnxruntime_ep_"


def without_refused_providers(decision: Decision, strict: bool) -> Decision:
    """A missing provider costs the profile only that provider, and not its whole list."""
    settings, facts = decision.settings, decision.facts
    if "providers" not in profile_keys(settings):
        return decision
    subjects = "provider", "provider options", "load"
    refusals = {each.name: each for each in facts.refusals if each.subject in subjects}
    usable, reasons, problems, warnings = [], [], [], []
    for provider in settings["providers"]:
        if provider.name not in refusals:
            usable.append(provider)
            continue
        problem = _unavailable(provider, refusals[provider.name], settings)
        reasons.append(problem.message)
        if provider.optional:
            warnings.append(f"Going on without an optional provider; {problem.message}.")
        elif strict:
            problems.append(problem)
        else:
            warnings.append(f"Going on without the provider {provider.name}. {problem}")
    if not reasons:
        return decision
    return decision.varied({"providers": tuple(usable)})._replace(
        skipped={**decision.skipped, "providers": "; ".join(reasons)},
        problems=(*decision.problems, *problems),
        warnings=tuple((text, text if facts.program else None) for text in warnings),
    )


def _unavailable(provider: Provider, refusal: Refusal, settings: Settings) -> Problem:
    name, reason = provider.name, refusal.reason.strip().rstrip(".")
    if refusal.subject == "provider options":
        remedy = f"It works without them, so correct or remove {', '.join(provider.option_texts)}."
        return settings.error("providers", f"{name} refused its options: {reason}", remedy)
    message = f"the provider {name} is not available: {reason}"
    problem = settings.error("providers", message, remedy_for(provider))
    return problem._replace(code=PROVIDER_MISSING)


def remedy_for(provider: Provider) -> str:
    name, known = provider.name, KNOWN_PROVIDERS.get(provider.name)
    package = known.package if known else f"onnxruntime-ep-{name}"
    needed = "a working library and device" if provider.library else package
    return f"{name} needs {needed}. To go on without it, write {name}: {{optional: true}}."


def plugin_module(name: str) -> str:
    """The module that would supply the provider of this short name as a plugin."""
    known = KNOWN_PROVIDERS.get(name)
    return (known and known.plugin) or PLUGIN_PREFIX + name.replace("-", "_")
