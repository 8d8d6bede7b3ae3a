#pragma once

#include <kpconv/array.hpp>
#include <kpconv/cloud.hpp>
#include <kpconv/context.hpp>
#include <kpconv/convolutions.hpp>
#include <kpconv/error.hpp>
#include <kpconv/gradients.hpp>
#include <kpconv/graph.hpp>
#include <kpconv/layers.hpp>
#include <kpconv/model.hpp>
#include <kpconv/operators.hpp>
#include <kpconv/scores.hpp>
#include <kpconv/search.hpp>
#include <kpconv/survey.hpp>
#include <kpconv/training.hpp>
