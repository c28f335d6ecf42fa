from django.shortcuts import render
from django.urls import path
from django.views.generic import TemplateView


def show_decision(request):
    return render(request, "decision.html", {"fields": request.botgate.as_dict()})


urlpatterns = [
    path("", show_decision),
    path("private/report", show_decision),
    path("robots.txt", TemplateView.as_view(template_name="robots.txt", content_type="text/plain")),
]
